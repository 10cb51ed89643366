import { Token_Role } from "@belay-run/sdk";
import { may } from "../api/session";
import { LinkedTabs, Page } from "../ui/Page";
import { Leftovers } from "./Leftovers";
import { Orphans } from "./Orphans";
import { Sweep } from "./Sweep";

export function Admin() {
  const leftovers = { Leftovers: <Leftovers /> };
  return (
    <Page title="Admin" about="Clear up what failed, what was left behind and what was lost.">
      <LinkedTabs tabs={may(Token_Role.ADMIN) ? { Sweep: <Sweep />, ...leftovers, Orphans: <Orphans /> } : leftovers} />
    </Page>
  );
}
