-- What the first release left in its repository after it ran ./project. Never edit it.
CREATE TABLE public.wsh_answers (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    digest character varying(32) NOT NULL,
    entry text NOT NULL,
    seen_at bigint NOT NULL
);
CREATE TABLE public.wsh_grants (
    name_key character varying(400) NOT NULL,
    folder_key character varying(400) NOT NULL,
    folder character varying(400),
    role character varying(40) NOT NULL
);
CREATE TABLE public.wsh_leases (
    name character varying(700) NOT NULL,
    epoch bigint NOT NULL,
    beat bigint NOT NULL
);
CREATE TABLE public.wsh_outbox (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    target character varying(200) NOT NULL,
    parcel bigint NOT NULL,
    series character varying(32) NOT NULL,
    messages bytea NOT NULL
);
CREATE TABLE public.wsh_positions (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    source character varying(400) NOT NULL,
    part character varying(400),
    place text,
    targets text,
    digest character varying(32) NOT NULL
);
CREATE TABLE public.wsh_rejects (
    id character varying(32) NOT NULL,
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    workflow character varying(400) NOT NULL,
    source character varying(400),
    place text,
    error text,
    message bytea,
    envelope text NOT NULL,
    rejected_at character varying(32) NOT NULL,
    ordinal integer NOT NULL
);
CREATE TABLE public.wsh_renames (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    staged text NOT NULL,
    destination text NOT NULL
);
CREATE TABLE public.wsh_run_logs (
    run bigint NOT NULL,
    line bigint NOT NULL,
    task text NOT NULL,
    record text NOT NULL
);
CREATE TABLE public.wsh_run_orders (
    run bigint NOT NULL,
    task text NOT NULL,
    aborts integer NOT NULL
);
CREATE TABLE public.wsh_schedules (
    project character varying(200) NOT NULL,
    workflow character varying(400) NOT NULL,
    state character varying(2000) NOT NULL
);
CREATE TABLE public.wsh_schema (
    component character varying(100) NOT NULL,
    version integer NOT NULL
);
CREATE TABLE public.wsh_seen (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    digest character varying(32) NOT NULL,
    seen_at bigint NOT NULL
);
CREATE TABLE public.wsh_sequences (
    project character varying(200) NOT NULL,
    name character varying(200) NOT NULL,
    next_number character varying(30) NOT NULL
);
CREATE TABLE public.wsh_state (
    project character varying(100) NOT NULL,
    stream character varying(400) NOT NULL,
    name character varying(200) NOT NULL,
    digest character varying(32) NOT NULL,
    entry text NOT NULL
);
CREATE TABLE public.wsh_task_runs (
    run bigint NOT NULL,
    path character varying(2000) NOT NULL,
    record text NOT NULL,
    summary text
);
CREATE TABLE public.wsh_users (
    name_key character varying(400) NOT NULL,
    name character varying(400) NOT NULL,
    password_hash character varying(400) NOT NULL,
    sealed_password text
);
CREATE TABLE public.wsh_workflow_runs (
    id bigint NOT NULL,
    project character varying(200) NOT NULL,
    workflow character varying(400) NOT NULL,
    instance text NOT NULL,
    origin character varying(20) NOT NULL,
    token character varying(40) NOT NULL,
    request text NOT NULL,
    status character varying(20) NOT NULL,
    started character varying(40) NOT NULL,
    ended character varying(40),
    error text NOT NULL,
    attempt integer NOT NULL,
    recoveries integer NOT NULL
);
CREATE TABLE public.wsh_workflow_variables (
    project character varying(200) NOT NULL,
    workflow character varying(400) NOT NULL,
    instance text NOT NULL,
    saved text NOT NULL
);
INSERT INTO public.wsh_grants VALUES ('ada', '/', NULL, 'admin');
INSERT INTO public.wsh_leases VALUES ('state:test:f/load/number:sequence:own', 1, 0);
INSERT INTO public.wsh_leases VALUES ('stream:test:f/feed/follow:0#beat', 0, 0);
INSERT INTO public.wsh_leases VALUES ('stream:test:f/feed/follow:0', 1, 4);
INSERT INTO public.wsh_leases VALUES ('state:test:f/feed/follow:files:out', 3, 0);
INSERT INTO public.wsh_positions VALUES ('test', 'f/feed/follow', 'file:t', '1.jsonl', '22:3:d673f6296deb5e312468dbae5b68ae1d', 'files', 'd518fd7cad69a043a1e02116b8a39727');
INSERT INTO public.wsh_rejects VALUES ('7a976e957ae64574a479a93ec54fee59', 'test', 'f/feed/follow', 'f/feed', 'file:t', 't/1.jsonl line 2 offset 10', 'id: ''x'' is not a number', '\x7b226964223a202278227d', '["t","1.jsonl",10,null,null,[],null]', '2027-01-01T02:35:31.937940+00:00', 0);
INSERT INTO public.wsh_run_logs VALUES (1, 1, '', '["2027-01-01T02:35:27.694492+00:00", "info", "run started", {"run": 1}]');
INSERT INTO public.wsh_run_logs VALUES (1, 2, 'number', '["2027-01-01T02:35:27.958441+00:00", "info", "task succeeded", {}]');
INSERT INTO public.wsh_run_logs VALUES (1, 3, 'count', '["2027-01-01T02:35:27.999215+00:00", "info", "task succeeded", {}]');
INSERT INTO public.wsh_run_logs VALUES (1, 4, '', '["2027-01-01T02:35:28.010719+00:00", "info", "run succeeded", {"run": 1}]');
INSERT INTO public.wsh_run_logs VALUES (2, 1, '', '["2027-01-01T02:35:31.586018+00:00", "info", "run started", {"run": 2}]');
INSERT INTO public.wsh_run_logs VALUES (2, 2, 'follow', '["2027-01-01T02:35:31.775614+00:00", "info", "stream started", {"source": "file:t", "rank": 0, "workers": 1}]');
INSERT INTO public.wsh_run_logs VALUES (2, 3, 'follow', '["2027-01-01T02:35:31.978570+00:00", "warning", "message rejected", {"position": "t/1.jsonl line 2 offset 10", "error": "id: ''x'' is not a number"}]');
INSERT INTO public.wsh_run_logs VALUES (2, 4, 'follow', '["2027-01-01T02:35:32.026094+00:00", "info", "task succeeded", {}]');
INSERT INTO public.wsh_run_logs VALUES (2, 5, '', '["2027-01-01T02:35:32.026412+00:00", "info", "run succeeded", {"run": 2}]');
INSERT INTO public.wsh_schedules VALUES ('test', 'f/hourly', '{"definition":"2faf06f226261c3b","enabled":true,"on":false,"handled":"2027-01-01T02:35:36.816315Z","due":"2027-01-01T03:00:00Z","runs":0,"claimed":null,"reason":""}');
INSERT INTO public.wsh_schema VALUES ('users', 1);
INSERT INTO public.wsh_schema VALUES ('sequences', 1);
INSERT INTO public.wsh_schema VALUES ('ledger', 1);
INSERT INTO public.wsh_schema VALUES ('history', 1);
INSERT INTO public.wsh_schema VALUES ('schedules', 1);
INSERT INTO public.wsh_sequences VALUES ('test', 'keys', '1001');
INSERT INTO public.wsh_state VALUES ('test', 'f/load/number', 'sequence:own', 'ca1733b5cdea2efcd28cb357b253498f', '["next","3"]');
INSERT INTO public.wsh_state VALUES ('test', 'f/feed/follow', 'files:out', 'aea417d7da77838ab7f1c3245068e7b3', '["last",1]');
INSERT INTO public.wsh_task_runs VALUES (1, '', '[["path",""],["kind","workflow"],["status","running"],["started",{"datetime":"2027-01-01T02:35:27.695013+00:00"}],["ended",null],["error",""],["mapping",""],["first_error",""],["notes",[["persistent",[]]]]]', NULL);
INSERT INTO public.wsh_task_runs VALUES (1, 'number', '[["path","number"],["kind","session"],["status","succeeded"],["started",{"datetime":"2027-01-01T02:35:27.701211+00:00"}],["ended",{"datetime":"2027-01-01T02:35:27.935406+00:00"}],["error",""],["mapping","number"],["first_error",""],["notes",[["previous","succeeded"],["given",[]],["loaded",[]]]]]', '{"read": {"s": 2}, "written": {"out": 2}, "affected": {"out": 2}, "refused": {}, "rejected": 0, "unreadable": 0, "first_error": "", "commits": 1, "timed_commits": 0, "commit_seconds": 0.0, "lag_seconds": 0.0, "repairs": {}, "seconds": 0.23222109400012414, "step_rows": {"all": 2, "out": 2, "own": 2, "s": 2}, "stage_nanoseconds": {"prepare\nown": 3055, "prepare\nall": 331, "read\ns": 10866255, "compute\nall": 5392037, "compute\nown": 102813, "compute\ns": 108132, "write\nout": 659223}}');
INSERT INTO public.wsh_task_runs VALUES (1, 'count', '[["path","count"],["kind","assignment"],["status","succeeded"],["started",{"datetime":"2027-01-01T02:35:27.958906+00:00"}],["ended",{"datetime":"2027-01-01T02:35:27.981327+00:00"}],["error",""],["mapping",""],["first_error",""],["notes",[["previous","succeeded"],["set",[["$$Runs",1]]]]]]', NULL);
INSERT INTO public.wsh_task_runs VALUES (2, '', '[["path",""],["kind","workflow"],["status","running"],["started",{"datetime":"2027-01-01T02:35:31.586827+00:00"}],["ended",null],["error",""],["mapping",""],["first_error",""],["notes",[["persistent",[]]]]]', NULL);
INSERT INTO public.wsh_task_runs VALUES (2, 'follow', '[["path","follow"],["kind","session"],["status","succeeded"],["started",{"datetime":"2027-01-01T02:35:31.625381+00:00"}],["ended",{"datetime":"2027-01-01T02:35:32.014445+00:00"}],["error",""],["mapping","follow"],["first_error",""],["notes",[["previous","succeeded"],["given",[]],["loaded",[]]]]]', '{"read": {"s": 2}, "written": {"out": 1}, "affected": {"out": 1}, "refused": {}, "rejected": 1, "unreadable": 0, "first_error": "", "commits": 3, "timed_commits": 1, "commit_seconds": 0.07682034599929466, "lag_seconds": 0.2020273208618164, "repairs": {}, "seconds": 0.3803531859994109, "step_rows": {"s": 1, "out": 1}, "stage_nanoseconds": {"prepare\nout": 2213, "compute\ns": 57375, "write\nout": 7020877}}');
INSERT INTO public.wsh_users VALUES ('ada', 'ada', '$argon2id$v=19$m=65536,t=3,p=4$hrvb2kCgL4fTi1Hb+eupxw$1JBnJkEO5syEFU+4lqXqwuHHLfVGs19nNryq0jwzyJk', NULL);
INSERT INTO public.wsh_workflow_runs VALUES (1, 'test', 'f/load', '', 'command', '3b1eac4fb23e4be2921e22c11d3060d3', '{"instance": "", "arguments": [], "parameter_file": null, "parameter_text": null, "from_task": null, "only_task": null, "user": "", "trusted": true, "scheduled": false, "parameters": {}}', 'succeeded', '2027-01-01T02:35:27.692769+00:00', '2027-01-01T02:35:28.020873+00:00', '""', 1, 0);
INSERT INTO public.wsh_workflow_runs VALUES (2, 'test', 'f/feed', '', 'command', '004460d4bd4546c6bd4d5a44fcfea297', '{"instance": "", "arguments": [], "parameter_file": null, "parameter_text": null, "from_task": null, "only_task": null, "user": "", "trusted": true, "scheduled": false, "parameters": {}}', 'succeeded', '2027-01-01T02:35:31.567814+00:00', '2027-01-01T02:35:32.036561+00:00', '""', 1, 0);
INSERT INTO public.wsh_workflow_variables VALUES ('test', 'f/load', '', '[[":$$runs",1]]');
ALTER TABLE ONLY public.wsh_answers
    ADD CONSTRAINT wsh_answers_pkey PRIMARY KEY (project, stream, digest);
ALTER TABLE ONLY public.wsh_grants
    ADD CONSTRAINT wsh_grants_pkey PRIMARY KEY (name_key, folder_key);
ALTER TABLE ONLY public.wsh_leases
    ADD CONSTRAINT wsh_leases_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.wsh_outbox
    ADD CONSTRAINT wsh_outbox_pkey PRIMARY KEY (project, stream, target, parcel);
ALTER TABLE ONLY public.wsh_positions
    ADD CONSTRAINT wsh_positions_pkey PRIMARY KEY (project, stream, digest);
ALTER TABLE ONLY public.wsh_rejects
    ADD CONSTRAINT wsh_rejects_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.wsh_run_logs
    ADD CONSTRAINT wsh_run_logs_pkey PRIMARY KEY (run, line);
ALTER TABLE ONLY public.wsh_schedules
    ADD CONSTRAINT wsh_schedules_pkey PRIMARY KEY (project, workflow);
ALTER TABLE ONLY public.wsh_schema
    ADD CONSTRAINT wsh_schema_pkey PRIMARY KEY (component);
ALTER TABLE ONLY public.wsh_seen
    ADD CONSTRAINT wsh_seen_pkey PRIMARY KEY (project, stream, digest);
ALTER TABLE ONLY public.wsh_sequences
    ADD CONSTRAINT wsh_sequences_pkey PRIMARY KEY (project, name);
ALTER TABLE ONLY public.wsh_state
    ADD CONSTRAINT wsh_state_pkey PRIMARY KEY (project, stream, name, digest);
ALTER TABLE ONLY public.wsh_task_runs
    ADD CONSTRAINT wsh_task_runs_pkey PRIMARY KEY (run, path);
ALTER TABLE ONLY public.wsh_users
    ADD CONSTRAINT wsh_users_pkey PRIMARY KEY (name_key);
ALTER TABLE ONLY public.wsh_workflow_runs
    ADD CONSTRAINT wsh_workflow_runs_pkey PRIMARY KEY (id);
CREATE INDEX wsh_runs_by_status ON public.wsh_workflow_runs USING btree (project, status);
CREATE INDEX wsh_runs_by_workflow ON public.wsh_workflow_runs USING btree (project, workflow, id);
ALTER TABLE ONLY public.wsh_grants
    ADD CONSTRAINT wsh_grants_name_key_fkey FOREIGN KEY (name_key) REFERENCES public.wsh_users(name_key) ON DELETE CASCADE;
