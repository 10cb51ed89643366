import { ConnectError } from "@connectrpc/connect";
import { InvalidTemplateSchema, RefusalSchema, RemedySchema, type Diagnostic, type Refusal, type Remedy } from "./gen/index.js";

/** Why the server refused a call, if the error says. */
export function refusalOf(error: unknown): Refusal | undefined {
  return ConnectError.from(error).findDetails(RefusalSchema)[0];
}

/** The problems of a template or its parameters for which the server refused a call. */
export function diagnosticsOf(error: unknown): Diagnostic[] {
  return ConnectError.from(error).findDetails(InvalidTemplateSchema)[0]?.diagnostics ?? [];
}

/** The ways out of an error, as data. Those of a template's problems are on each diagnostic instead. */
export function remediesOf(error: unknown): Remedy[] {
  return refusalOf(error)?.remedies ?? ConnectError.from(error).findDetails(RemedySchema);
}
