import type { Operation, Warning } from "@belay-run/sdk";
import { Notice } from "../ui/Loaded";
import { Advised } from "../ui/Remedies";
import { Rows } from "../ui/Rows";

/** What an operation wants known, such as lost data, whether or not it succeeded. */
export function Warnings({ operation: { warnings, stackName } }: { operation: Operation }) {
  if (warnings.length === 0) return null;
  return (
    <Notice tone="warn">
      <Rows<Warning>
        label="Warnings"
        items={warnings}
        empty=""
        columns={[
          ["About", ({ logicalId }) => <b>{logicalId || "The stack"}</b>, "25%"],
          ["Warning", ({ message, remedies }) => <Advised message={message} remedies={remedies} stack={stackName} />],
        ]}
      />
    </Notice>
  );
}
