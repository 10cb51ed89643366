import { Button, Group, TextInput } from "@mantine/core";
import { useState } from "react";
import { useNavigate } from "react-router";
import { useChange } from "../api/queries";
import { belay } from "../api/session";
import { DraftEditor, useDraft } from "../deploy/DraftEditor";
import { blankDraft } from "../deploy/files";
import { Problem } from "../ui/Loaded";
import { Page } from "../ui/Page";

export function NewApp() {
  const navigate = useNavigate();
  const source = useDraft(blankDraft);
  const [name, setName] = useState("");
  const add = useChange(
    () => belay.apps.addApp({ name, bundle: source.draft }),
    () => navigate(`/apps/${name}`),
  );
  return (
    <Page title="Add an app" about="Under the name of an existing app, this becomes its next version.">
      <DraftEditor {...source} refusal={add.error} />
      <Problem error={add.error} />
      <form
        onSubmit={(event) => {
          event.preventDefault();
          add.mutate();
        }}
      >
        <Group align="flex-end">
          <TextInput label="Name" required value={name} onChange={(event) => setName(event.target.value)} />
          <Button type="submit" disabled={!source.valid} loading={add.isPending}>
            Add
          </Button>
        </Group>
      </form>
    </Page>
  );
}
