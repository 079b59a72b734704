export { Quantity, QuantityError } from "./quantity.ts";
