import { useNavigate, useParams } from "react-router";
import { useApp } from "../api/queries";
import { belay } from "../api/session";
import { Ask } from "../ui/Ask";
import { Loaded } from "../ui/Loaded";
import { Page, Section } from "../ui/Page";
import { DeploymentForm } from "./DeploymentForm";
import { DeploymentRows } from "./DeploymentList";

export function AppPage() {
  const name = useParams().app ?? "";
  const navigate = useNavigate();
  async function remove() {
    await belay.apps.deleteApp({ name });
    await navigate("/apps");
  }
  return (
    <Loaded query={useApp(name, 0)}>
      {(app) => (
        <Page
          title={name}
          about={app.description}
          actions={
            <Ask label="Delete" title={`Delete ${name}`} name={name} act={remove}>
              Removes every version of this app.
            </Ask>
          }
        >
          <Section title="Deploy it">
            <DeploymentForm latest={app} />
          </Section>
          <Section title="Deployments">
            <DeploymentRows app={name} />
          </Section>
        </Page>
      )}
    </Loaded>
  );
}
