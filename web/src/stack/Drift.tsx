import { Drift_State, type Stack } from "@belay-run/sdk";
import { Button, Stack as Column, Group, Text } from "@mantine/core";
import { useMutation } from "@tanstack/react-query";
import { belay } from "../api/session";
import { Differences } from "../deploy/PlanView";
import { Problem } from "../ui/Loaded";
import { Offer } from "../ui/Offer";
import { Advised } from "../ui/Remedies";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function Drift({ stack }: { stack: Stack }) {
  const check = useMutation({ mutationFn: () => belay.stacks.detectDrift({ stack: stack.id }) });
  const found = check.data?.resources.toSorted(
    (a, b) => Number(a.state === Drift_State.IN_SYNC) - Number(b.state === Drift_State.IN_SYNC),
  );
  const repairable = !stack.app && found?.some(({ state }) => state === Drift_State.CHANGED || state === Drift_State.MISSING);
  return (
    <Column>
      <Group>
        <Button variant="default" loading={check.isPending} onClick={() => check.mutate()}>
          Check for drift
        </Button>
        {repairable && <Offer to={`/stacks/${stack.id}/update?repair`}>Plan a repair</Offer>}
        <Text size="sm" c="dimmed">
          Reads each object and compares it with its record. It changes nothing.
        </Text>
      </Group>
      <Problem error={check.error} />
      {found && (
        <Rows
          label="Drift"
          items={found}
          empty="Nothing in this stack exists outside its record."
          columns={[
            ["Resource", ({ logicalId }) => <b>{logicalId}</b>, "25%"],
            ["State", ({ state }) => <Status name={Drift_State[state]} />, 130],
            [
              "From the record to the object",
              ({ differences, problem, remedies, unreadProperties }) => (
                <>
                  <Differences of={differences} />
                  <Advised message={problem} remedies={remedies} />
                  {unreadProperties.length > 0 && (
                    <Text inherit c="dimmed">
                      Not compared: {unreadProperties.join(", ")}
                    </Text>
                  )}
                </>
              ),
            ],
          ]}
        />
      )}
    </Column>
  );
}
