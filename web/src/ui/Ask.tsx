import { Token_Role } from "@belay-run/sdk";
import { Button, Group, Modal, Stack, TextInput, type ButtonProps } from "@mantine/core";
import { useState, type ReactNode } from "react";
import { useChange } from "../api/queries";
import { may } from "../api/session";
import { Problem } from "./Loaded";

interface Props {
  /** On the button that opens the dialog, and on the one that goes ahead. */
  label: string;
  title: string;
  /** Makes the action a destructive one, for which this must be typed. */
  name?: string;
  /** Gets the dialog's named fields. The dialog stays open, with the error, if it fails. */
  act: (fields: FormData) => Promise<unknown>;
  button?: ButtonProps;
  children?: ReactNode;
}

/** A button that asks before it acts. A viewer is not offered it. */
export function Ask(props: Props) {
  const [open, setOpen] = useState(false);
  if (!may(Token_Role.OPERATOR)) return null;
  return (
    <>
      <Button variant="default" c={props.name ? "var(--bad)" : undefined} {...props.button} onClick={() => setOpen(true)}>
        {props.label}
      </Button>
      <Modal opened={open} onClose={() => setOpen(false)} title={<b>{props.title}</b>} size="lg">
        <Question {...props} close={() => setOpen(false)} />
      </Modal>
    </>
  );
}

function Question({ label, name, act, children, close }: Props & { close: () => void }) {
  const [typed, setTyped] = useState("");
  const change = useChange(act, close);
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        change.mutate(new FormData(event.currentTarget));
      }}
    >
      <Stack fz="sm">
        {children}
        {name && (
          <TextInput
            label={`Type ${name} to confirm`}
            value={typed}
            onChange={(event) => setTyped(event.target.value)}
            autoComplete="off"
            data-autofocus
          />
        )}
        <Problem error={change.error} />
        <Group justify="flex-end">
          <Button variant="default" onClick={close}>
            Back
          </Button>
          <Button type="submit" color={name && "red.9"} disabled={typed !== (name ?? "")} loading={change.isPending}>
            {label}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

/** The text of one of a dialog's fields. */
export const field = (fields: FormData, name: string) => (fields.get(name) as string | null) ?? "";

export const small: ButtonProps = { size: "compact-sm" };
export const primary: ButtonProps = { variant: "filled" };
