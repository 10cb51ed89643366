import { Operation_State, Stack_Status } from "@belay-run/sdk";
import { useDeployments } from "../api/queries";
import { Loaded } from "../ui/Loaded";
import { Offer } from "../ui/Offer";
import { Page, To } from "../ui/Page";
import { Rows } from "../ui/Rows";
import { Status } from "../ui/Status";

export function DeploymentRows({ app }: { app?: string }) {
  const query = useDeployments(app);
  return (
    <Loaded query={query}>
      {(deployments) => (
        <Rows
          label="Deployments"
          items={deployments}
          empty="No deployments yet. A deployment is an app installed on a cluster."
          columns={[
            ["Name", ({ name }) => <To path={`/deployments/${name}`}>{name}</To>],
            ["App", (deployment) => `${deployment.app}, version ${deployment.appVersion}`],
            ["Status", ({ status }) => <Status name={Stack_Status[status]} />],
            [
              "Last run",
              ({ lastRun }) =>
                lastRun ? (
                  <>
                    Run {lastRun.run} <Status name={Operation_State[lastRun.state]} />
                  </>
                ) : (
                  "Never run"
                ),
            ],
          ]}
        />
      )}
    </Loaded>
  );
}

export function DeploymentList() {
  return (
    <Page title="Deployments" actions={<Offer to="/apps">Deploy an app</Offer>}>
      <DeploymentRows />
    </Page>
  );
}
