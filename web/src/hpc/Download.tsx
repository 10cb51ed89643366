import type { Init, WorkspaceRefSchema } from "@belay-run/sdk";
import { TextInput } from "@mantine/core";
import { Zip, ZipPassThrough } from "fflate";
import { belay } from "../api/session";
import { Ask, field } from "../ui/Ask";

type Workspace = Init<typeof WorkspaceRefSchema>;

// A browser holds the whole archive, and plain zip cannot count past this many files.
const limits = { bytes: 2 ** 30, files: 65_535 };

function save(name: string, parts: Uint8Array[]) {
  const link = Object.assign(document.createElement("a"), {
    download: name,
    href: URL.createObjectURL(new Blob(parts as BlobPart[])),
  });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

async function download(name: string, workspace: Workspace, paths: string[]) {
  const parts: Uint8Array[] = [];
  const zip = new Zip((error, part) => {
    if (error) throw error;
    parts.push(part);
  });
  const skipped: string[] = [];
  const taken = { bytes: 0, files: 0 };
  const stop = new AbortController();
  let file: ZipPassThrough | undefined;
  for await (const message of belay.jobs.downloadFiles({ workspace, paths }, { signal: stop.signal })) {
    if (message.skipped) {
      skipped.push(message.path);
      continue;
    }
    if (message.path) {
      file?.push(new Uint8Array(), true);
      const unix = { os: 3, attrs: (message.executable ? 0o100755 : 0o100644) << 16 };
      file = Object.assign(new ZipPassThrough(message.path), unix);
      zip.add(file);
      taken.files++;
    }
    file?.push(message.data);
    taken.bytes += message.data.length;
    if (taken.bytes > limits.bytes || taken.files > limits.files) {
      stop.abort();
      throw new Error("This is more than a browser can hold (1 GiB, 65,535 files). Name a part of it, or use the command line.");
    }
  }
  file?.push(new Uint8Array(), true);
  zip.end();
  save(`${name}.zip`, parts);
  if (skipped.length > 0) throw new Error(`Saved without these, which are not plain files: ${skipped.join(", ")}`);
}

export function Download({ name, workspace }: { name: string; workspace: Workspace }) {
  return (
    <Ask
      label="Download"
      title={`Download from ${name}`}
      act={(fields) => download(name, workspace, [field(fields, "path")].filter(Boolean))}
    >
      <TextInput
        name="path"
        label="File or folder"
        description="Leave it empty for the whole workspace. It comes as a zip archive."
      />
    </Ask>
  );
}
