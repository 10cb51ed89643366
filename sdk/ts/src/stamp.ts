import type { DescMessage, Message } from "@bufbuild/protobuf";
import type { Interceptor } from "@connectrpc/connect";

/** Adds the token, the project and a request ID. It never changes the caller's message. */
export function stamp(token: string, project: string): Interceptor {
  function filled<M extends Message>(schema: DescMessage, message: M): M {
    const blanks = Object.entries({ project, requestId: randomId() }).filter(
      ([name]) => name in schema.field && !Reflect.get(message, name),
    );
    return { ...message, ...Object.fromEntries(blanks) };
  }
  async function* eachFilled<M extends Message>(schema: DescMessage, messages: AsyncIterable<M>) {
    for await (const message of messages) yield filled(schema, message);
  }
  return (next) => (request) => {
    if (token) request.header.set("Authorization", `Bearer ${token}`);
    return request.stream
      ? next({ ...request, message: eachFilled(request.method.input, request.message) })
      : next({ ...request, message: filled(request.method.input, request.message) });
  };
}

// Browsers withhold crypto.randomUUID from pages served over plain HTTP.
function randomId(): string {
  return Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
}
