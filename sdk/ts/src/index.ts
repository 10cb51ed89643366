export { toJson } from "@bufbuild/protobuf";
export { durationMs, timestampMs, type Timestamp, type Value } from "@bufbuild/protobuf/wkt";
export { Code, ConnectError } from "@connectrpc/connect";
export { Belay, type Config, type FollowOptions, type Init } from "./client.js";
export { diagnosticsOf, refusalOf, remediesOf } from "./errors.js";
export * from "./gen/index.js";
export { all, collect } from "./pages.js";
export { fromValue, toValue } from "./values.js";
