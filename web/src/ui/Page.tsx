import { Anchor, Group, Stack, Tabs, Text, Title } from "@mantine/core";
import { Fragment, type ReactNode } from "react";
import { Link, useSearchParams } from "react-router";

interface PageProps {
  title: string;
  status?: ReactNode;
  about?: ReactNode;
  actions?: ReactNode;
  children?: ReactNode;
}

export function Page({ title, status, about, actions, children }: PageProps) {
  return (
    <Stack gap="lg">
      <title>{`${title} · Belay`}</title>
      <Group justify="space-between" align="flex-start">
        <div>
          <Group gap="sm">
            <Title order={1}>{title}</Title>
            {status}
          </Group>
          {about && (
            <Text c="dimmed" size="sm" maw={720}>
              {about}
            </Text>
          )}
        </div>
        <Group gap="xs">{actions}</Group>
      </Group>
      {children}
    </Stack>
  );
}

export function Section({ title, children }: { title: string; children: ReactNode }) {
  return (
    <Stack component="section" aria-label={title} gap="xs">
      <Title order={2}>{title}</Title>
      {children}
    </Stack>
  );
}

/** Tabs that can be linked to, as ?tab=NAME. Only the open one is mounted. */
export function LinkedTabs({ tabs }: { tabs: Record<string, ReactNode> }) {
  const [search, setSearch] = useSearchParams();
  const names = Object.keys(tabs);
  const open = names.find((name) => name.toLowerCase() === search.get("tab")) ?? names[0];
  return (
    <Tabs value={open} onChange={(name) => name && setSearch({ tab: name.toLowerCase() })}>
      <Tabs.List mb="md">
        {names.map((name) => (
          <Tabs.Tab key={name} value={name}>
            {name}
          </Tabs.Tab>
        ))}
      </Tabs.List>
      {names.map((name) => (
        <Tabs.Panel key={name} value={name}>
          {name === open && tabs[name]}
        </Tabs.Panel>
      ))}
    </Tabs>
  );
}

/** Names and values. Those with no value are left out. */
export function Facts({ of }: { of: Record<string, ReactNode> }) {
  return (
    <dl className="facts">
      {Object.entries(of)
        .filter(([, value]) => value !== "" && value !== undefined)
        .map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
    </dl>
  );
}

export function To({ path, children }: { path: string; children: ReactNode }) {
  return (
    <Anchor component={Link} to={path} inherit underline="always">
      {children}
    </Anchor>
  );
}
