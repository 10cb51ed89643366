import { fromValue, toValue, type ParameterDeclaration, type Value } from "@belay-run/sdk";
import { NativeSelect, TagsInput, Textarea, TextInput } from "@mantine/core";
import { useTargets } from "../api/queries";
import { valueText } from "../ui/format";

/** What the user has typed, by parameter. One that was not touched is absent. */
export type Edits = Record<string, string>;

interface Props {
  declared: ParameterDeclaration[];
  /** The values that untouched parameters keep. */
  kept?: Record<string, Value>;
  edits: Edits;
  onChange: (edits: Edits) => void;
}

/** A value as it is typed: a plain list with commas, other structures as JSON. */
function typed(value?: Value): string {
  const json = fromValue(value);
  return Array.isArray(json) && json.every((item) => typeof item !== "object" && !String(item).includes(","))
    ? json.join(",")
    : valueText(value);
}

export function ParameterFields({ declared, kept = {}, edits, onChange }: Props) {
  return declared.map(({ name, type, description, required, sensitive, defaultValue, allowedValues }) => {
    const props = {
      label: name,
      description: description || type,
      // A kept secret is never shown, and is not asked for again.
      required: required && !(sensitive && name in kept),
      value: edits[name] ?? (sensitive ? "" : typed(kept[name] ?? defaultValue)),
      onChange: (event: { target: { value: string } }) => onChange({ ...edits, [name]: event.target.value }),
    };
    if (sensitive)
      return (
        <TextInput
          key={name}
          {...props}
          type="password"
          autoComplete="new-password"
          placeholder={name in kept ? "Unchanged" : ""}
        />
      );
    if (allowedValues.length > 0 && !/list/i.test(type)) {
      return <NativeSelect key={name} {...props} data={[...new Set([...allowedValues.map(typed), props.value])]} />;
    }
    return <Textarea key={name} {...props} autosize maxRows={8} spellCheck={false} />;
  });
}

/** The edits as a request takes them. A secret that was typed and rubbed out again is not one. */
export function parametersOf(declared: ParameterDeclaration[], edits: Edits): Record<string, Value> {
  return Object.fromEntries(
    declared.flatMap(({ name, sensitive }) => {
      const text = edits[name];
      return text === undefined || (sensitive && text === "") ? [] : [[name, toValue(text)]];
    }),
  );
}

export function TargetsField(props: { label: string; value: string[]; onChange: (bindings: string[]) => void }) {
  const names = useTargets().data?.map(({ name }) => name);
  return <TagsInput {...props} description="Choose one, or type ALIAS=TARGET. An alias, once bound, stays." data={names} />;
}

export function bindingOf(text: string) {
  const at = text.indexOf("=");
  return { alias: text.slice(0, Math.max(at, 0)), target: text.slice(at + 1) };
}

export const bindingTexts = (targets: Record<string, string> = {}) =>
  Object.entries(targets).map(([alias, target]) => `${alias}=${target}`);

export function NameField(props: { value: string; onChange: (name: string) => void }) {
  return (
    <TextInput
      label="Name"
      description="A letter, then letters, digits, hyphens and underscores"
      required
      pattern="[A-Za-z][A-Za-z0-9_\-]*"
      maxLength={128}
      value={props.value}
      onChange={(event) => props.onChange(event.target.value)}
    />
  );
}
