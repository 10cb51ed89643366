import { diagnosticsOf } from "@belay-run/sdk";
import { Button, FileButton, Group, MultiSelect, NativeSelect, Stack, Text } from "@mantine/core";
import { useDebouncedValue } from "@mantine/hooks";
import { keepPreviousData, useMutation, useQuery } from "@tanstack/react-query";
import { useId, useMemo, useState } from "react";
import { readOnce } from "../api/queries";
import { belay } from "../api/session";
import { Editor } from "../ui/Editor";
import { Diagnostics, Problem } from "../ui/Loaded";
import { readUpload, textOf, withText, type Draft } from "./files";

const folderInput = { "aria-label": "Folder", webkitdirectory: "" };

/** A draft, which the server checks whenever typing pauses. */
export function useDraft(initial: Draft) {
  const id = useId();
  const [latest, setLatest] = useState({ draft: initial, edits: 0 });
  const [settled] = useDebouncedValue(latest, 300);
  const written = Boolean(textOf(settled.draft.files.find(({ path }) => path === settled.draft.entry))?.trim());
  const check = useQuery({
    queryKey: ["check", id, settled.edits],
    queryFn: () => belay.stacks.validateTemplate({ bundle: settled.draft }),
    enabled: written,
    placeholderData: keepPreviousData,
    gcTime: 0,
    ...readOnce,
  });
  return {
    draft: latest.draft,
    setDraft: (draft: Draft) => setLatest(({ edits }) => ({ draft, edits: edits + 1 })),
    edited: latest.edits > 0,
    check,
    valid: written && latest === settled && !check.isPlaceholderData && check.data?.valid === true,
  };
}

/** `refusal` is the error of a plan, whose places are marked like the check's. */
export function DraftEditor({ draft, setDraft, check, refusal }: ReturnType<typeof useDraft> & { refusal?: unknown }) {
  const [chosen, setChosen] = useState("");
  const [uploads, setUploads] = useState(0);
  const upload = useMutation({
    mutationFn: (files: File[]) => readUpload(files, draft),
    onSuccess: (uploaded) => {
      setDraft(uploaded);
      setUploads(uploads + 1);
    },
  });
  const paths = draft.files.map(({ path }) => path);
  const open = paths.includes(chosen) ? chosen : draft.entry;
  const text = textOf(draft.files.find(({ path }) => path === open));
  const found = check.data?.diagnostics;
  const marks = useMemo(
    () => [...(found ?? []), ...diagnosticsOf(refusal)].filter(({ place }) => place?.file === open),
    [found, refusal, open],
  );
  const take = (files: File[]) => files.length > 0 && upload.mutate(files);
  return (
    <Stack gap="xs">
      <Group gap="xs">
        <FileButton multiple onChange={take} inputProps={{ "aria-label": "Files" }}>
          {(props) => (
            <Button variant="default" size="xs" {...props}>
              Upload files
            </Button>
          )}
        </FileButton>
        <FileButton multiple onChange={take} inputProps={folderInput}>
          {(props) => (
            <Button variant="default" size="xs" {...props}>
              Upload a folder
            </Button>
          )}
        </FileButton>
        <Text size="xs" c="dimmed">
          Or write below. A folder's hidden files are left out.
        </Text>
      </Group>
      {paths.length > 1 && (
        <Group grow align="flex-start">
          <NativeSelect
            label="Root template"
            data={paths}
            value={draft.entry}
            onChange={(event) => setDraft({ ...draft, entry: event.target.value })}
          />
          <NativeSelect label="Editing" data={paths} value={open} onChange={(event) => setChosen(event.target.value)} />
          <MultiSelect
            label="Heat environments"
            data={paths}
            value={draft.environments}
            onChange={(environments) => setDraft({ ...draft, environments })}
          />
        </Group>
      )}
      {text === undefined ? (
        <div className="empty">This file is not text.</div>
      ) : (
        <Editor
          key={`${uploads} ${open}`}
          label="Template"
          text={text}
          diagnostics={marks}
          onChange={(value) => setDraft(withText(draft, open, value))}
        />
      )}
      <Problem error={upload.error ?? check.error} />
      <Diagnostics of={found ?? []} />
    </Stack>
  );
}
