import { Token_Role } from "@belay-run/sdk";
import {
  AppShell,
  Burger,
  Button,
  Group,
  NativeSelect,
  NavLink,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from "@mantine/core";
import { useDisclosure } from "@mantine/hooks";
import { Link, Outlet, useLocation } from "react-router";
import { may, session, signOut, switchProject } from "./api/session";
import logo from "./logo.svg";
import { words } from "./ui/format";

const places = ["Overview", "Stacks", "Apps", "Deployments", "Jobs", "Targets", "Tokens", "Admin"];

export function Shell() {
  const [menuOpen, menu] = useDisclosure();
  const { pathname } = useLocation();
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === "dark" ? "light" : "dark";
  return (
    <AppShell header={{ height: 52 }} navbar={{ width: 170, breakpoint: "sm", collapsed: { mobile: !menuOpen } }} padding="lg">
      <AppShell.Header>
        <Group h="100%" px="md" gap="xs" wrap="nowrap">
          <Burger opened={menuOpen} onClick={menu.toggle} hiddenFrom="sm" size="sm" aria-label="Menu" aria-expanded={menuOpen} />
          <img src={logo} alt="" width={26} />
          <Text fw={700} visibleFrom="xs">
            Belay
          </Text>
          <NativeSelect
            aria-label="Project"
            size="xs"
            mr="auto"
            data={session.projects}
            value={session.project}
            onChange={(event) => switchProject(event.target.value)}
          />
          <Text c="dimmed" size="sm" visibleFrom="sm">
            {session.caller?.name} ({words(Token_Role[session.caller?.role ?? 0]).toLowerCase()})
          </Text>
          <Button variant="default" size="compact-sm" onClick={() => setColorScheme(other)}>
            {other === "dark" ? "Dark" : "Light"}
          </Button>
          <Button variant="default" size="compact-sm" onClick={signOut}>
            Sign out
          </Button>
        </Group>
      </AppShell.Header>
      <AppShell.Navbar p="xs" bg="var(--panel)" visibleFrom={menuOpen ? undefined : "sm"}>
        {places
          .filter((label) => label !== "Tokens" || may(Token_Role.ADMIN))
          .map((label, index) => {
            const path = index === 0 ? "" : label.toLowerCase();
            const here = pathname.split("/")[1] === path;
            return (
              <NavLink
                key={label}
                component={Link}
                to={`/${path}`}
                label={label}
                variant="filled"
                bdrs="md"
                aria-current={here ? "page" : undefined}
                onClick={menu.close}
              />
            );
          })}
      </AppShell.Navbar>
      <AppShell.Main>
        {/* No page carries its state over to another stack or job. */}
        <Outlet key={pathname} />
      </AppShell.Main>
    </AppShell>
  );
}
