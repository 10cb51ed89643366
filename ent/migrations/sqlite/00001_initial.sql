-- +goose Up

CREATE TABLE "apps" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "name" text NOT NULL,
  "version" integer NOT NULL,
  "latest" bool NOT NULL,
  "detail" blob NOT NULL
);
CREATE UNIQUE INDEX "app_project_name_version" ON "apps" ("project", "name", "version");
CREATE INDEX "app_project_latest_name" ON "apps" ("project", "latest", "name");

CREATE TABLE "audits" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "caller" text NOT NULL,
  "detail" blob NOT NULL
);
CREATE INDEX "audit_project_id" ON "audits" ("project", "id");

CREATE TABLE "bundles" (
  "id" text NOT NULL PRIMARY KEY,
  "sealed" blob NOT NULL
);

CREATE TABLE "events" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "stack_id" text NOT NULL,
  "operation_id" text NOT NULL,
  "sequence" integer NOT NULL,
  "path" text NOT NULL,
  "detail" blob NOT NULL
);
CREATE UNIQUE INDEX "event_operation_id_sequence" ON "events" ("operation_id", "sequence");
CREATE INDEX "event_stack_id_id" ON "events" ("stack_id", "id");

CREATE TABLE "exports" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "project" text NOT NULL,
  "name" text NOT NULL,
  "stack_id" text NOT NULL,
  "sealed" blob NOT NULL
);
CREATE UNIQUE INDEX "export_project_name" ON "exports" ("project", "name");
CREATE INDEX "export_stack_id" ON "exports" ("stack_id");

CREATE TABLE "installations" (
  "id" text NOT NULL PRIMARY KEY,
  "data_key" blob NOT NULL
);

CREATE TABLE "jobs" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "stack_id" text NOT NULL,
  "run" integer NOT NULL,
  "state" text NOT NULL,
  "done" bool NOT NULL,
  "cancel" bool NOT NULL,
  "detail" blob NOT NULL,
  "sealed" blob NOT NULL
);
CREATE INDEX "job_project_id" ON "jobs" ("project", "id");
CREATE INDEX "job_stack_id_run_id" ON "jobs" ("stack_id", "run", "id");

CREATE TABLE "logins" (
  "id" text NOT NULL PRIMARY KEY,
  "target_id" text NOT NULL,
  "holder" text NOT NULL,
  "sealed" blob NOT NULL
);
CREATE UNIQUE INDEX "login_target_id_holder" ON "logins" ("target_id", "holder");

CREATE TABLE "operations" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "stack_id" text NOT NULL,
  "state" text NOT NULL,
  "replica" text NOT NULL,
  "epoch" integer NOT NULL,
  "writes" integer NOT NULL,
  "job_id" integer NOT NULL,
  "crashes" integer NOT NULL,
  "stop" text NOT NULL,
  "detail" blob NOT NULL
);
CREATE INDEX "operation_project_id" ON "operations" ("project", "id");
CREATE INDEX "operation_project_state_id" ON "operations" ("project", "state", "id");
CREATE INDEX "operation_stack_id_id" ON "operations" ("stack_id", "id");
CREATE INDEX "operation_state_replica" ON "operations" ("state", "replica");

CREATE TABLE "projects" (
  "id" text NOT NULL PRIMARY KEY,
  "changes" integer NOT NULL
);

CREATE TABLE "receipts" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "project" text NOT NULL,
  "request_id" text NOT NULL,
  "digest" text NOT NULL,
  "result" text NOT NULL,
  "created_at" datetime NOT NULL
);
CREATE UNIQUE INDEX "receipt_project_request_id" ON "receipts" ("project", "request_id");

CREATE TABLE "replicas" (
  "id" text NOT NULL PRIMARY KEY,
  "home" text NOT NULL,
  "seen_at" integer NOT NULL
);

CREATE TABLE "resources" (
  "id" text NOT NULL PRIMARY KEY,
  "stack_id" text NOT NULL,
  "project" text NOT NULL,
  "path" text NOT NULL,
  "type" text NOT NULL,
  "target" text NOT NULL,
  "standing" text NOT NULL,
  "status" text NOT NULL,
  "sealed" blob NOT NULL
);
CREATE INDEX "resource_stack_id_path_id" ON "resources" ("stack_id", "path", "id");
CREATE INDEX "resource_project_standing_id" ON "resources" ("project", "standing", "id");

CREATE TABLE "revisions" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "stack_id" text NOT NULL,
  "number" integer NOT NULL,
  "sealed" blob NOT NULL
);
CREATE UNIQUE INDEX "revision_stack_id_number" ON "revisions" ("stack_id", "number");

CREATE TABLE "stacks" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "name" text NOT NULL,
  "live_name" text NULL,
  "status" text NOT NULL,
  "retry_at" integer NOT NULL,
  "expires_at" integer NOT NULL,
  "role" text NOT NULL,
  "app" text NOT NULL,
  "detail" blob NOT NULL,
  "sealed" blob NOT NULL
);
CREATE UNIQUE INDEX "stack_project_live_name" ON "stacks" ("project", "live_name");
CREATE INDEX "stack_project_name_id" ON "stacks" ("project", "name", "id");
CREATE INDEX "stack_project_status_name_id" ON "stacks" ("project", "status", "name", "id");
CREATE INDEX "stack_project_role_live_name" ON "stacks" ("project", "role", "live_name");
CREATE INDEX "stack_retry_at" ON "stacks" ("retry_at");
CREATE INDEX "stack_expires_at" ON "stacks" ("expires_at");

CREATE TABLE "targets" (
  "id" text NOT NULL PRIMARY KEY,
  "project" text NOT NULL,
  "name" text NOT NULL,
  "kind" text NOT NULL,
  "sealed" blob NOT NULL,
  "created_at" datetime NOT NULL,
  "updated_at" datetime NOT NULL
);
CREATE UNIQUE INDEX "target_project_name" ON "targets" ("project", "name");

CREATE TABLE "tokens" (
  "id" text NOT NULL PRIMARY KEY,
  "name" text NOT NULL,
  "hash" text NOT NULL,
  "role" text NOT NULL,
  "project" text NOT NULL,
  "created_at" datetime NOT NULL,
  "expires_at" integer NOT NULL,
  "revoked" bool NOT NULL
);
CREATE UNIQUE INDEX "token_hash" ON "tokens" ("hash");

CREATE TABLE "usages" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "project" text NOT NULL,
  "kind" text NOT NULL,
  "name" text NOT NULL,
  "stack_id" text NOT NULL,
  "revision" integer NOT NULL
);
CREATE UNIQUE INDEX "usage_project_kind_name_stack_id_revision" ON "usages" ("project", "kind", "name", "stack_id", "revision");
CREATE INDEX "usage_stack_id" ON "usages" ("stack_id");

CREATE TABLE "alarms" (
  "id" text NOT NULL PRIMARY KEY,
  "stack_id" text NOT NULL,
  "path" text NOT NULL,
  "due_at" integer NOT NULL,
  "sealed" blob NOT NULL
);
CREATE INDEX "alarm_stack_id_path_id" ON "alarms" ("stack_id", "path", "id");
CREATE INDEX "alarm_due_at" ON "alarms" ("due_at");

CREATE TABLE "samples" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "alarm_id" text NOT NULL,
  "taken_at" integer NOT NULL,
  "value" real NOT NULL
);
CREATE INDEX "sample_alarm_id_taken_at" ON "samples" ("alarm_id", "taken_at");

CREATE TABLE "signals" (
  "id" integer NOT NULL PRIMARY KEY AUTOINCREMENT,
  "resource_id" text NOT NULL,
  "sender" text NOT NULL,
  "sealed" blob NOT NULL
);
CREATE UNIQUE INDEX "signal_resource_id_sender" ON "signals" ("resource_id", "sender");
