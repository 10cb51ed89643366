-- +goose Up

ALTER TABLE "exports" ADD COLUMN "scope" character varying COLLATE "C" NOT NULL DEFAULT '';
DROP INDEX "export_project_name";
CREATE UNIQUE INDEX "export_project_name_scope" ON "exports" ("project", "name", "scope");

-- Stored logins and bindings name a token, and a token with no person answers to its bare name.
-- So the present holder of each name keeps them, and a revoked token that has lost its name does not.
ALTER TABLE "tokens" ADD COLUMN "person" character varying COLLATE "C" NOT NULL DEFAULT '';
UPDATE "tokens" SET "person" = "id" WHERE "revoked" AND EXISTS (
  SELECT 1 FROM "tokens" AS "successor"
  WHERE "successor"."name" = "tokens"."name"
    AND ("successor"."project" = "tokens"."project" OR "successor"."project" = '' OR "tokens"."project" = '')
    AND (NOT "successor"."revoked" OR "successor"."id" > "tokens"."id")
);
