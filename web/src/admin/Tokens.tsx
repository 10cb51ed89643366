import { Token_Role } from "@belay-run/sdk";
import { Checkbox, NativeSelect, TextInput } from "@mantine/core";
import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useList } from "../api/queries";
import { belay, session } from "../api/session";
import { Ask, field, primary, small } from "../ui/Ask";
import { when, words } from "../ui/format";
import { Loaded, Notice } from "../ui/Loaded";
import { Page, Section, To } from "../ui/Page";
import { Rows } from "../ui/Rows";

const roles = [
  { value: String(Token_Role.VIEWER), label: "Viewer: reads, with secrets masked" },
  { value: String(Token_Role.OPERATOR), label: "Operator: also deploys, runs and destroys" },
  { value: String(Token_Role.ADMIN), label: "Admin: also manages targets and tokens" },
];

function listed(details: Record<string, string>) {
  const pairs = Object.entries(details).map((pair) => pair.join("="));
  return pairs.sort().join("; ");
}

export function Tokens() {
  const tokens = useList(["tokens"], belay.tokens.listTokens, (page) => page.tokens);
  const audit = useQuery({ queryKey: ["audit"], queryFn: () => belay.admin.listAuditEntries({ pageSize: 200 }) });
  const [made, setMade] = useState<{ name: string; secret: string }>();
  async function create(fields: FormData) {
    const [name, days] = [field(fields, "name"), field(fields, "days")];
    const lifetime = days ? { seconds: BigInt(Number(days) * 86_400) } : undefined;
    const role = Number(field(fields, "role"));
    const { secret } = await belay.tokens.createToken({ name, role, lifetime, renew: fields.has("renew") });
    setMade({ name, secret });
  }
  return (
    <Page
      title="Tokens"
      about={`Who may use the project ${session.project}.`}
      actions={
        <Ask label="Create a token" title="Create a token" button={primary} act={create}>
          <TextInput name="name" label="Name" description="Who or what uses it" required />
          <NativeSelect name="role" label="Role" data={roles} />
          <TextInput name="days" label="Days until it expires" description="Leave it empty for never" type="number" min={1} />
          <Checkbox name="renew" label="Replace the same person's token, and keep their personal logins" />
        </Ask>
      }
    >
      {made && (
        <Notice tone="good">
          The token of {made.name}. Copy it now, since it is not shown again.<div className="mono">{made.secret}</div>
        </Notice>
      )}
      <Loaded query={tokens}>
        {(items) => (
          <Rows
            label="Tokens"
            items={items}
            empty="No tokens."
            identify={({ project, name }) => `${project}/${name}`}
            columns={[
              ["Name", ({ name }) => <b>{name}</b>],
              ["Role", ({ role, project }) => `${words(Token_Role[role])}${project ? "" : " of every project"}`],
              ["Created", ({ createTime }) => when(createTime)],
              ["Expires", ({ expireTime }) => when(expireTime) || "No expiry"],
              [
                "Action",
                ({ name }) => (
                  <Ask
                    label="Revoke"
                    title={`Revoke ${name}`}
                    name={name}
                    button={small}
                    act={() => belay.tokens.revokeToken({ name })}
                  >
                    It stops working at once.
                  </Ask>
                ),
                110,
              ],
            ]}
          />
        )}
      </Loaded>
      <Section title="Latest changes">
        <Loaded query={audit}>
          {({ entries }) => (
            <Rows
              label="Audit trail"
              items={entries}
              empty="Nobody has changed anything yet."
              columns={[
                ["Time", ({ time }) => when(time), 210],
                ["Token", ({ caller }) => caller],
                ["Call", ({ method }) => method.split("/").at(-1)],
                [
                  "Subject",
                  ({ subject, operationId }) =>
                    operationId ? <To path={`/operations/${operationId}`}>{subject || operationId}</To> : subject,
                ],
                ["Outcome", ({ outcome }) => outcome, 170],
                ["Details", ({ details }) => listed(details)],
              ]}
            />
          )}
        </Loaded>
      </Section>
    </Page>
  );
}
