import { Document, Scalar, visit } from "yaml";
import { escaped } from "./terminal.ts";

/** YAML that kubectl reads back as the very same data. It reads YAML 1.1, in which `on` and `no` are not text. */
export function yamlOf(value: object): string {
  const document = new Document(value, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value !== "string") return;
      // Go's parser also takes more texts for numbers than the standard does, and stumbles over leading blanks.
      const isOdd = /^[-+.\d\s]|^(<<|=)$|[\ufeff\ufffe\uffff]/.test(node.value) && !/^\S.*\n./.test(node.value);
      if (isOdd || escaped(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escaped(document.toString({ lineWidth: 0, indentSeq: false, doubleQuotedAsJSON: true }));
}
