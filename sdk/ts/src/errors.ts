import { ConnectError } from "@connectrpc/connect";
import { InvalidTemplateSchema, RefusalSchema, type Diagnostic, type Refusal } from "./gen/index.js";

/** Why the server refused a call, if the error says. */
export function refusalOf(error: unknown): Refusal | undefined {
  return ConnectError.from(error).findDetails(RefusalSchema)[0];
}

/** The problems of a template or its parameters for which the server refused a call. */
export function diagnosticsOf(error: unknown): Diagnostic[] {
  return ConnectError.from(error).findDetails(InvalidTemplateSchema)[0]?.diagnostics ?? [];
}
