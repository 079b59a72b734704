export { NotFoundError } from "./errors.ts";
export { InformerFactory, type InformerDefaults, type InformerRequest } from "./factory.ts";
export type { InformerFilter } from "./filter.ts";
export type { EventHandler, HandlerOptions, HandlerRegistration } from "./handler.ts";
export { Informer, type InformerOptions } from "./informer.ts";
export type { Lister } from "./lister.ts";
export type { FeedStep, ObjectSource } from "./source.ts";
export type { Indexer } from "./store.ts";
export * from "./typed.ts";
