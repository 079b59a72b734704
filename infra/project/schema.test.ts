import { expect, it } from "vitest";
import { z } from "zod";
import { configSchema } from "./schema.ts";

it("matches the published serverless.schema.json", async () => {
  const generated = z.toJSONSchema(configSchema, { target: "draft-7", io: "input" });
  await expect(
    `${JSON.stringify(generated, null, 2)}\n`,
    "to regenerate it: npx vitest run --project unit infra/project/schema.test.ts --update",
  ).toMatchFileSnapshot("../../serverless.schema.json");
});
