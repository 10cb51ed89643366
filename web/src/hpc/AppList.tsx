import { Card, SimpleGrid, Text, Title } from "@mantine/core";
import { Link } from "react-router";
import { useList } from "../api/queries";
import { belay } from "../api/session";
import { Loaded } from "../ui/Loaded";
import { Offer } from "../ui/Offer";
import { Page } from "../ui/Page";

export function AppList() {
  const query = useList(["apps"], belay.apps.listApps, (page) => page.apps);
  return (
    <Page title="Apps" about="Choose one to deploy it on a cluster." actions={<Offer to="/new-app">Add an app</Offer>}>
      <Loaded query={query}>
        {(apps) =>
          apps.length === 0 ? (
            <div className="empty">No apps yet. An app is a stored template or blueprint.</div>
          ) : (
            <SimpleGrid cols={{ base: 1, sm: 2, lg: 3 }}>
              {apps.map(({ name, version, description }) => (
                <Card key={name} component={Link} to={`/apps/${name}`} withBorder bg="var(--panel)">
                  <Title order={2}>{name}</Title>
                  <Text size="xs" c="dimmed" mb="xs">
                    Version {version}
                  </Text>
                  <Text size="sm" lineClamp={3}>
                    {description}
                  </Text>
                </Card>
              ))}
            </SimpleGrid>
          )
        }
      </Loaded>
    </Page>
  );
}
