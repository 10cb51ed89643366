import { Leftover_Cause, type Leftover } from "@belay-run/sdk";
import { Group } from "@mantine/core";
import { useNavigate } from "react-router";
import { present, useLeftovers } from "../api/queries";
import { belay } from "../api/session";
import { Ask, small } from "../ui/Ask";
import { Loaded } from "../ui/Loaded";
import { To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function Leftovers() {
  return (
    <Loaded query={useLeftovers()}>
      {(leftovers) => (
        <Rows
          label="Leftovers"
          items={leftovers}
          empty="Nothing has been left behind."
          identify={({ resource }) => resource?.id ?? ""}
          columns={[
            [
              "From",
              ({ stackId, stackName, resource }) => (
                <To path={`/stacks/${stackId}`}>
                  {stackName}/{resource?.logicalId}
                </To>
              ),
              "20%",
            ],
            [
              "Object",
              ({ resource }) => (
                <>
                  {resource?.type}
                  <div className="mono">{resource?.physicalId}</div>
                </>
              ),
            ],
            [
              "Cause",
              ({ cause, resource }) => (
                <>
                  <Status name={Leftover_Cause[cause]} /> {resource?.statusReason}
                </>
              ),
            ],
            ["Actions", (leftover) => <Ways {...leftover} />, 180],
          ]}
        />
      )}
    </Loaded>
  );
}

function Ways({ resource }: Leftover) {
  const navigate = useNavigate();
  const { id, logicalId } = present(resource);
  const retry = async () => navigate(`/operations/${(await belay.stacks.retryLeftovers({ ids: [id] })).operation?.id}`);
  return (
    <Group gap="xs">
      <Ask label="Delete" title={`Delete ${logicalId}`} name={logicalId} button={small} act={retry}>
        Tries again to delete the object.
      </Ask>
      <Ask
        label="Dismiss"
        title={`Dismiss ${logicalId}`}
        name={logicalId}
        button={small}
        act={() => belay.stacks.dismissLeftovers({ ids: [id] })}
      >
        Forgets it, and leaves the object as it is.
      </Ask>
    </Group>
  );
}
