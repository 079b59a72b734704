import { Document, visit } from "yaml";

const PLAIN = /^[A-Za-z/]([\w./:@-]*[\w/])?$/;
/** JSON leaves these bare, but YAML 1.1 refuses them or reads them as line breaks. */
const UNPRINTABLE = /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g;

/** YAML with sorted keys, in which any text reads back the same in 1.1 (Go, Java) and 1.2. Undefined is left out. */
export function toYaml(...documents: unknown[]): string {
  return documents.map(oneDocument).join("---\n");
}

function oneDocument(value: unknown): string {
  const document = new Document(value, { compat: "yaml-1.1", sortMapEntries: true, aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value === "string" && !PLAIN.test(scalar.value)) scalar.type = "QUOTE_DOUBLE";
    },
  });
  return document
    .toString({ lineWidth: 0, doubleQuotedAsJSON: true })
    .replace(UNPRINTABLE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
