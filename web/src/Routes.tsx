import type { ComponentType } from "react";
import { createBrowserRouter, RouterProvider, useRouteError } from "react-router";
import { Overview } from "./Overview";
import { Shell } from "./Shell";
import { Loading, Problem } from "./ui/Loaded";
import { Page, To } from "./ui/Page";

function page<Name extends string>(path: string, load: () => Promise<Record<NoInfer<Name>, ComponentType>>, name: Name) {
  return { path, lazy: async () => ({ Component: (await load())[name] as ComponentType }) };
}

const pages = [
  { index: true, Component: Overview },
  page("stacks", () => import("./stack/StackList"), "StackList"),
  page("stacks/:stack", () => import("./stack/StackPage"), "StackPage"),
  page("stacks/:stack/update", () => import("./deploy/StackForm"), "UpdateStack"),
  page("new-stack", () => import("./deploy/StackForm"), "NewStack"),
  page("operations/:id", () => import("./operation/OperationPage"), "OperationPage"),
  page("apps", () => import("./hpc/AppList"), "AppList"),
  page("apps/:app", () => import("./hpc/AppPage"), "AppPage"),
  page("new-app", () => import("./hpc/NewApp"), "NewApp"),
  page("deployments", () => import("./hpc/DeploymentList"), "DeploymentList"),
  page("deployments/:deployment", () => import("./hpc/DeploymentPage"), "DeploymentPage"),
  page("deployments/:deployment/update", () => import("./hpc/DeploymentForm"), "UpdateDeployment"),
  page("jobs", () => import("./hpc/JobList"), "JobList"),
  page("jobs/:id", () => import("./hpc/JobPage"), "JobPage"),
  page("targets", () => import("./admin/Targets"), "Targets"),
  page("tokens", () => import("./admin/Tokens"), "Tokens"),
  page("admin", () => import("./admin/Admin"), "Admin"),
  {
    path: "*",
    element: (
      <Page title="No such page">
        <To path="/">Go to the overview</To>
      </Page>
    ),
  },
];

function Broken() {
  return (
    <Page title="This page could not be shown" about="If the server has been upgraded, a reload will cure it.">
      <Problem error={useRouteError()} />
    </Page>
  );
}

let router: ReturnType<typeof createBrowserRouter> | undefined;

export function Routes() {
  return <RouterProvider router={openRouter()} />;
}

// Made late, so that it never sees a sign-in code in the address.
function openRouter() {
  return (router ??= createBrowserRouter([
    { Component: Shell, children: [{ ErrorBoundary: Broken, HydrateFallback: Loading, children: pages }] },
  ]));
}
