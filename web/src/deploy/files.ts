import type { Bundle, File as BundleFile } from "@belay-run/sdk";

/** A bundle while it is edited. A request takes it as it is. */
export interface Draft extends Pick<Bundle, "entry" | "environments" | "mappedUrlPrefixes"> {
  files: Pick<BundleFile, "path" | "content">[];
}

export const textOf = (file?: Draft["files"][number]) => (file?.content.case === "text" ? file.content.value : undefined);

export const blankDraft: Draft = {
  entry: "template.yaml",
  files: [{ path: "template.yaml", content: { case: "text", value: "" } }],
  environments: [],
  mappedUrlPrefixes: [],
};

export function draftOf({ entry, files, environments, mappedUrlPrefixes }: Draft = blankDraft): Draft {
  return {
    entry: entry || (files[0]?.path ?? ""),
    files: files.map(({ path, content }) => ({ path, content })),
    environments,
    mappedUrlPrefixes,
  };
}

export function withText(draft: Draft, path: string, value: string): Draft {
  return { ...draft, files: draft.files.map((file) => (file.path === path ? { path, content: { case: "text", value } } : file)) };
}

function contentOf(bytes: Uint8Array): BundleFile["content"] {
  try {
    return { case: "text", value: new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes) };
  } catch {
    return { case: "data", value: bytes };
  }
}

/**
 * Makes a draft of chosen files, or of a folder's without its hidden ones, such
 * as .git and .env. The entry is a guess: a template that no other file names.
 */
export async function readUpload(chosen: File[], old: Draft): Promise<Draft> {
  const named = chosen.map((file) => ({ file, path: file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name }));
  const wanted = named
    .filter(({ file, path }) => !file.webkitRelativePath || !/(^|\/)\./.test(path))
    .sort((a, b) => a.path.localeCompare(b.path));
  const files = await Promise.all(
    wanted.map(async ({ file, path }) => ({ path, content: contentOf(new Uint8Array(await file.arrayBuffer())) })),
  );
  const templates = files.filter((file) => /\b(Resources|resources|node_templates)"?\s*:/.test(textOf(file) ?? ""));
  const isNamed = (path: string) =>
    templates.some((other) => other.path !== path && textOf(other)?.includes(path.split("/").at(-1) ?? path));
  const entry = templates.find(({ path }) => path === old.entry) ?? templates.find(({ path }) => !isNamed(path)) ?? files[0];
  if (!entry) throw new Error("That folder holds no files, apart from hidden ones.");
  const environments = old.environments.filter((name) => files.some(({ path }) => path === name));
  return { ...old, entry: entry.path, files, environments };
}
