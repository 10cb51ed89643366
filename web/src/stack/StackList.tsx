import { Stack_Status, type Stack } from "@belay-run/sdk";
import { TextInput } from "@mantine/core";
import { useState } from "react";
import { useStacks } from "../api/queries";
import { when } from "../ui/format";
import { Loaded } from "../ui/Loaded";
import { Offer } from "../ui/Offer";
import { Page, To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

/** Where a stack is looked after. A destroyed one is found only by its ID. */
export const pathOf = ({ app, id, name, status }: Stack) =>
  `/${app ? "deployments" : "stacks"}/${status === Stack_Status.DELETE_COMPLETE ? id : name}`;

export function StackRows({ stacks, empty }: { stacks: Stack[]; empty: string }) {
  return (
    <Rows
      label="Stacks"
      items={stacks}
      empty={empty}
      columns={[
        ["Name", (stack) => <To path={pathOf(stack)}>{stack.name}</To>, "18%"],
        ["Status", ({ status }) => <Status name={Stack_Status[status]} />, 230],
        ["Detail", ({ statusReason, description }) => statusReason || description],
        ["Changed", ({ updateTime }) => when(updateTime), 210],
      ]}
    />
  );
}

export function StackList() {
  const [filter, setFilter] = useState("");
  return (
    <Page title="Stacks" actions={<Offer to="/new-stack">New stack</Offer>}>
      <TextInput
        type="search"
        aria-label="Filter by name"
        placeholder="Filter by name"
        maw={320}
        value={filter}
        onChange={(event) => setFilter(event.target.value)}
      />
      <Loaded query={useStacks()}>
        {(stacks) => (
          <StackRows
            stacks={stacks.filter(({ name }) => name.toLowerCase().includes(filter.toLowerCase()))}
            empty={filter ? "No stack has such a name." : "No stacks yet. A stack is a deployed template."}
          />
        )}
      </Loaded>
    </Page>
  );
}
