import { ConnectError, diagnosticsOf, Diagnostic_Severity, remediesOf, type Diagnostic } from "@belay-run/sdk";
import { Button, Skeleton, Stack } from "@mantine/core";
import type { UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { placeText } from "./format";
import { Advised } from "./Remedies";
import type { Tone } from "./Status";

export function Notice({ tone, children }: { tone: Tone; children: ReactNode }) {
  return (
    <div className="notice text" data-tone={tone} role={tone === "bad" ? "alert" : "status"}>
      {children}
    </div>
  );
}

export function Diagnostics({ of }: { of: Diagnostic[] }) {
  return of.map(({ severity, place, message, remedies }, index) => (
    <Notice key={index} tone={severity === Diagnostic_Severity.ERROR ? "bad" : "warn"}>
      <b>{[placeText(place), place?.path].filter(Boolean).join(" ")}</b> <Advised message={message} remedies={remedies} />
    </Notice>
  ));
}

/** An error in the server's own words. It shows nothing if there is none. */
export function Problem({ error }: { error: unknown }) {
  if (!error) return null;
  const diagnostics = diagnosticsOf(error);
  if (diagnostics.length > 0) return <Diagnostics of={diagnostics} />;
  const { cause, rawMessage } = ConnectError.from(error);
  const message =
    cause instanceof TypeError && /fetch|load|network/i.test(rawMessage) ? "The server cannot be reached." : rawMessage;
  return (
    <Notice tone="bad">
      <Advised message={message} remedies={remediesOf(error)} />
    </Notice>
  );
}

export function Loading() {
  return (
    <Stack component="output" aria-label="Loading" gap="xs">
      <Skeleton height={28} width="40%" />
      <Skeleton height={80} />
    </Stack>
  );
}

/** A query's loading state, its error, or its data. Data stays through an outage, under the error. */
export function Loaded<Data>({ query, children }: { query: UseQueryResult<Data>; children: (data: Data) => ReactNode }) {
  return (
    <>
      {query.isPending && <Loading />}
      {query.isError && (
        <Stack gap="xs" align="flex-start" mb="md">
          <Problem error={query.error} />
          <Button variant="default" size="xs" loading={query.isFetching} onClick={() => void query.refetch()}>
            Try again
          </Button>
        </Stack>
      )}
      {query.data !== undefined && children(query.data)}
    </>
  );
}
