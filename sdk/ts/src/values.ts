import { fromJson, toJson, type JsonValue } from "@bufbuild/protobuf";
import { ValueSchema, type Value } from "@bufbuild/protobuf/wkt";

/** Wraps a parameter's value for a request. */
export function toValue(json: JsonValue): Value {
  return fromJson(ValueSchema, json);
}

/** Unwraps a parameter, an output or a difference. An absent one gives undefined. */
export function fromValue(value: Value | undefined): JsonValue | undefined {
  return value?.kind.case === undefined ? undefined : toJson(ValueSchema, value);
}
