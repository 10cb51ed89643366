import type { Stack } from "@belay-run/sdk";
import { Stack as Column } from "@mantine/core";
import { useNewestEvents, useOperations } from "../api/queries";
import { EventRows, OperationRows } from "../operation/OperationRows";
import { Loaded, Notice } from "../ui/Loaded";
import { To } from "../ui/Page";

export function Events({ stack: { id } }: { stack: Stack }) {
  const query = useNewestEvents(id);
  return (
    <Loaded query={query}>
      {({ events, nextPageToken }) => (
        <Column>
          <EventRows events={events} />
          {nextPageToken && (
            <Notice tone="idle">
              These are the newest. <To path="?tab=operations">Each operation</To> has all of its own.
            </Notice>
          )}
        </Column>
      )}
    </Loaded>
  );
}

export function Operations({ stack }: { stack: Stack }) {
  return (
    <Loaded query={useOperations({ stack: stack.id, pageSize: 1000 })}>
      {(operations) => <OperationRows operations={operations} empty="No operations yet." />}
    </Loaded>
  );
}
