import { conditions, defineCrd } from "watchbill";
import { z } from "zod";

// This one definition is both the TypeScript type and the CustomResourceDefinition.
export const Greeting = defineCrd({
  apiVersion: "shop.example.com/v1",
  kind: "Greeting",
  spec: z.object({
    to: z.string().min(1).max(100).describe("Who is greeted."),
    salutation: z.enum(["Hello", "Ahoy"]).default("Hello"),
  }),
  status: z.object({ text: z.string().optional(), conditions }),
  columns: { Text: "status.text" },
});
