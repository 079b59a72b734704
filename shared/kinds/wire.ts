import type { KubeObject } from "./object.ts";

/** An object of a built-in kind, from the Kubernetes client's model of it. */
export type Stored<Model> = KubeObject & Json<Omit<Model, keyof KubeObject>>;

/** A model as JSON has it. Each has this short name in the compiler's messages, and keeps its fields' comments. */
export type Json<Model> = {
  [Field in keyof Model]: Value<Model[Field]> | (Field extends NullWhenUnset ? null : never);
};

/** For the few models in which the client has changed a field's name. */
export type Renamed<Model> = { [Field in keyof Model as WireName<Field>]: Value<Model[Field]> };

type Value<T> = unknown extends T
  ? unknown
  : T extends Date
    ? string
    : T extends (infer Item)[]
      ? Value<Item>[]
      : T extends object
        ? string extends keyof T
          ? { [key: string]: Value<T[keyof T]> }
          : Extract<keyof T, `_${string}`> extends never
            ? Json<T>
            : Renamed<T>
        : T;

type WireName<Field> = Field extends `_${infer Keyword}`
  ? Keyword
  : Field extends "ref" | "schema"
    ? `$${Field}`
    : Dashed<Field>;

type Dashed<Field> = Field extends `${infer Head}_${infer Rest}` ? `${Head}-${Dashed<Rest>}` : Field;

/** Times that the API server sends as `null` where other fields are left out. */
type NullWhenUnset =
  | "lastProbeTime"
  | "startedAt"
  | "finishedAt"
  | "eventTime"
  | "firstTimestamp"
  | "lastTimestamp"
  | "deprecatedFirstTimestamp"
  | "deprecatedLastTimestamp";
