import { Code, collect, ConnectError, type Operation_State, type Stack } from "@belay-run/sdk";
import { keepPreviousData, QueryCache, QueryClient, useMutation, useQuery } from "@tanstack/react-query";
import { belay, signOut } from "./session";

const pageSize = 1000;

/** A long list is read again less often, so that an open page cannot keep the server busy. */
const restMs = (data: unknown) => Math.max(250, Array.isArray(data) ? data.length / 2 : 0);

export const cache = new QueryClient({
  queryCache: new QueryCache({ onError: (error) => ConnectError.from(error).code === Code.Unauthenticated && signOut() }),
  defaultOptions: {
    // The SDK retries, and the server may be on a machine that is offline.
    queries: { retry: false, networkMode: "always", refetchInterval: (query) => 10 * restMs(query.state.data) },
    mutations: { networkMode: "always" },
  },
});

/** Options for what never changes, or costs too much to read unasked. */
export const readOnce = { staleTime: "static", refetchInterval: false } as const;

/** Reads again whatever is shown and has had its rest. */
export function refreshRested() {
  void cache.invalidateQueries(
    { predicate: ({ state }) => Date.now() - state.dataUpdatedAt > restMs(state.data) },
    { cancelRefetch: false },
  );
}

/** A mutation, after which all that is shown is read again. */
export function useChange<Result, Input = void>(
  change: (input: Input) => Promise<Result>,
  onSuccess?: (result: Result) => unknown,
) {
  return useMutation({
    mutationFn: change,
    onSuccess: async (result) => {
      await onSuccess?.(result);
      void cache.invalidateQueries();
    },
  });
}

/** Unwraps a field that the server always sets. */
export function present<T>(field: T | undefined): T {
  if (field === undefined) throw new Error("The server's answer is incomplete.");
  return field;
}

/** Reads every page of a list. */
export function useList<Page extends { nextPageToken: string }, Item>(
  queryKey: unknown[],
  list: (page: { pageToken: string; pageSize: number }) => Promise<Page>,
  items: (page: Page) => Item[],
) {
  return useQuery({ queryKey, queryFn: () => collect((pageToken) => list({ pageToken, pageSize }), items) });
}

export const useStacks = () => useList(["stacks"], belay.stacks.listStacks, (page) => page.stacks);
export const useTargets = () => useList(["targets"], belay.targets.listTargets, (page) => page.targets);
export const useLeftovers = () => useList(["leftovers"], belay.stacks.listLeftovers, (page) => page.leftovers);

export function useStack(stack: string) {
  return useQuery({ queryKey: ["stack", stack], queryFn: async () => present((await belay.stacks.getStack({ stack })).stack) });
}

export function useResources({ id: stack, status }: Stack) {
  return useQuery({
    // With the status in the key, even a long list is never behind its stack.
    queryKey: ["resources", stack, status],
    queryFn: ({ signal }) =>
      collect(
        (pageToken) => belay.stacks.listResources({ stack, pageToken, pageSize }, { signal }),
        (page) => page.resources,
      ),
    placeholderData: keepPreviousData,
    staleTime: (query) => restMs(query.state.data),
  });
}

/** The newest operations. */
export function useOperations(filter: { stack?: string; states?: Operation_State[]; pageSize: number }) {
  return useQuery({
    queryKey: ["operations", filter],
    queryFn: async () => (await belay.operations.listOperations(filter)).operations,
  });
}

export function useRevision(stack: string, number: number) {
  return useQuery({
    queryKey: ["revision", stack, number],
    queryFn: async () => present((await belay.stacks.getRevision({ stack, number })).revision),
    ...readOnce,
  });
}

/** The revision that stands for a stack: the committed one, or else the last attempt. */
export const shownRevision = (stack: Stack) => stack.revision || stack.pendingRevision;

export function useJobs(deployment: string, run: number) {
  return useList(
    ["jobs", deployment, run],
    (page) => belay.jobs.listJobs({ ...page, deployment, run }),
    (page) => page.jobs,
  );
}

export function useNewestEvents(stack: string) {
  return useQuery({
    queryKey: ["events", stack],
    queryFn: () => belay.stacks.listStackEvents({ stack, newestFirst: true, pageSize }),
  });
}

export function useDeployments(app?: string) {
  return useList(
    ["deployments", app],
    (page) => belay.deployments.listDeployments({ ...page, app }),
    (page) => page.deployments,
  );
}

export function useDeployment(deployment: string) {
  return useQuery({
    queryKey: ["deployment", deployment],
    queryFn: async () => present((await belay.deployments.getDeployment({ deployment })).deployment),
  });
}

/** Version 0 is the latest. */
export function useApp(name: string, version: number) {
  return useQuery({
    queryKey: ["app", name, version],
    queryFn: async () => present((await belay.apps.getApp({ name, version })).app),
    placeholderData: keepPreviousData,
  });
}
