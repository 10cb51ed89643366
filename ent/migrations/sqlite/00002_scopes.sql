-- +goose Up

ALTER TABLE "exports" ADD COLUMN "scope" text NOT NULL DEFAULT '';
DROP INDEX "export_project_name";
CREATE UNIQUE INDEX "export_project_name_scope" ON "exports" ("project", "name", "scope");
