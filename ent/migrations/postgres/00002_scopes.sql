-- +goose Up

ALTER TABLE "exports" ADD COLUMN "scope" character varying COLLATE "C" NOT NULL DEFAULT '';
DROP INDEX "export_project_name";
CREATE UNIQUE INDEX "export_project_name_scope" ON "exports" ("project", "name", "scope");
