import { LinkedTabs, Page } from "../ui/Page";
import { Leftovers } from "./Leftovers";
import { Orphans } from "./Orphans";
import { Sweep } from "./Sweep";

export function Admin() {
  return (
    <Page title="Admin" about="Clear up what failed, what was left behind and what was lost.">
      <LinkedTabs tabs={{ Sweep: <Sweep />, Leftovers: <Leftovers />, Orphans: <Orphans /> }} />
    </Page>
  );
}
