import { Textarea, TextInput } from "@mantine/core";
import { field } from "../ui/Ask";

const cluster = ["host", "user", "private-key", "known-hosts", "base-dir"];

/** Those that get a field of their own, by kind. The server knows them all, and checks them. */
export const usualSettings: Record<string, string[]> = {
  slurm: cluster,
  shell: cluster,
  aws: ["region", "access-key-id", "secret-access-key", "role-arn"],
  openstack: ["auth-url", "region", "application-credential-id", "application-credential-secret"],
};

const prefix = "setting:";

export function SettingFields({ names, values = {} }: { names: string[]; values?: Record<string, string> }) {
  return (
    <>
      {names.map((name) => {
        const props = { name: prefix + name, label: name, defaultValue: values[name], spellCheck: false };
        return /secret|pass|token/.test(name) ? (
          <TextInput key={name} {...props} type="password" autoComplete="new-password" />
        ) : (
          <Textarea key={name} {...props} autosize maxRows={4} />
        );
      })}
      <Textarea name="more" label="Other settings" description="One KEY=VALUE on each line" autosize spellCheck={false} />
    </>
  );
}

/** The settings that are not empty. */
export function settingsOf(fields: FormData): Record<string, string> {
  const named = [...fields.keys()]
    .filter((key) => key.startsWith(prefix))
    .map((key) => [key.slice(prefix.length), field(fields, key)] as const);
  const more = field(fields, "more")
    .split(/\r?\n/)
    .flatMap((line, index) => {
      const at = line.indexOf("=");
      if (line.trim() === "") return [];
      if (at < 1) throw new Error(`Line ${index + 1} of the other settings is not KEY=VALUE.`);
      return [[line.slice(0, at).trim(), line.slice(at + 1)] as const];
    });
  return Object.fromEntries([...named, ...more].filter(([, value]) => value !== ""));
}
