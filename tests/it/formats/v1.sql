CREATE TABLE public.audit (
    seq bigint NOT NULL,
    log_id text NOT NULL,
    origin text NOT NULL,
    lane text,
    sr_id bytea,
    event_type bytea NOT NULL,
    actor_profile bytea,
    from_peer bigint NOT NULL,
    body text NOT NULL
);
CREATE TABLE public.dropped (
    name text NOT NULL,
    version bigint NOT NULL,
    seq bigint NOT NULL
);
CREATE TABLE public.images (
    id bigint NOT NULL,
    owner bigint NOT NULL,
    kind text NOT NULL,
    created bigint NOT NULL,
    "position" bigint NOT NULL,
    records bigint NOT NULL,
    header bytea NOT NULL
);
CREATE TABLE public.logs (
    id bigint NOT NULL,
    seq bigint NOT NULL,
    "position" bigint NOT NULL,
    floor bigint NOT NULL
);
CREATE TABLE public.meta (
    key text NOT NULL,
    value text NOT NULL
);
CREATE TABLE public.namespaces (
    log bigint NOT NULL,
    version bigint NOT NULL,
    definition text NOT NULL,
    epochs bytea NOT NULL
);
CREATE TABLE public.records (
    log bigint NOT NULL,
    seq bigint NOT NULL,
    "position" bigint NOT NULL,
    events bigint NOT NULL,
    checksum bigint NOT NULL,
    body bytea NOT NULL
);
INSERT INTO public.audit VALUES (1, 'log_01a2d6d3fd6475528abc1a1f1fd78188', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', NULL, '\x67726170685f7265736574', NULL, 0, '{"log_id":"log_01a2d6d3fd6475528abc1a1f1fd78188","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.916Z","event_type":"graph_reset","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","reason":"tabulaRasa"}}');
INSERT INTO public.audit VALUES (2, 'log_01a2d6d3fd6576c79842465bbef945db', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f30', '\x73725f696e676573746564', NULL, 0, '{"log_id":"log_01a2d6d3fd6576c79842465bbef945db","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.917Z","event_type":"sr_ingested","sr_id":"default/0","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"vertex","label":"ü"}}');
INSERT INTO public.audit VALUES (3, 'log_01a2d6d3fd6677a6a50a847d9aa46876', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f31', '\x73725f696e676573746564', NULL, 0, '{"log_id":"log_01a2d6d3fd6677a6a50a847d9aa46876","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.918Z","event_type":"sr_ingested","sr_id":"default/1","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"vertex","label":"gone"}}');
INSERT INTO public.audit VALUES (4, 'log_01a2d6d3fd677508977bb93b86ccdab8', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f32', '\x73725f696e676573746564', NULL, 0, '{"log_id":"log_01a2d6d3fd677508977bb93b86ccdab8","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.919Z","event_type":"sr_ingested","sr_id":"default/2","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"vertex","label":"other"}}');
INSERT INTO public.audit VALUES (5, 'log_01a2d6d3fd687384a4af0fde08ca590d', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f33', '\x73725f696e676573746564', NULL, 0, '{"log_id":"log_01a2d6d3fd687384a4af0fde08ca590d","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.920Z","event_type":"sr_ingested","sr_id":"default/3","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"edge"}}');
INSERT INTO public.audit VALUES (6, 'log_01a2d6d3fd69703291112ff90dc3bd86', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f34', '\x73725f696e676573746564', NULL, 0, '{"log_id":"log_01a2d6d3fd69703291112ff90dc3bd86","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.921Z","event_type":"sr_ingested","sr_id":"default/4","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"edge"}}');
INSERT INTO public.audit VALUES (7, 'log_01a2d6d3fd6a73dc9a2837a3998ae293', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f31', '\x73725f64656c65746564', NULL, 0, '{"log_id":"log_01a2d6d3fd6a73dc9a2837a3998ae293","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.922Z","event_type":"sr_deleted","sr_id":"default/1","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"vertex","label":"gone"}}');
INSERT INTO public.audit VALUES (8, 'log_01a2d6d3fd6a73dc9a2837a45348d02a', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f34', '\x73725f64656c65746564', NULL, 0, '{"log_id":"log_01a2d6d3fd6a73dc9a2837a45348d02a","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.922Z","event_type":"sr_deleted","sr_id":"default/4","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"edge"}}');
INSERT INTO public.audit VALUES (9, 'log_01a2d6d3fd6e72f4a272ab991982d67a', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', NULL, '\x67726170685f7265736574', NULL, 0, '{"log_id":"log_01a2d6d3fd6e72f4a272ab991982d67a","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.926Z","event_type":"graph_reset","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","reason":"load"}}');
INSERT INTO public.audit VALUES (10, 'log_01a2d6d3fd6f73ad9027bd5744e2f18e', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', NULL, '\x67726170685f7265736574', NULL, 0, '{"log_id":"log_01a2d6d3fd6f73ad9027bd5744e2f18e","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.927Z","event_type":"graph_reset","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","reason":"trim"}}');
INSERT INTO public.audit VALUES (11, 'log_01a2d6d3fd70733faa5584587b5ad466', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', NULL, '\x67726170685f7265736574', NULL, 0, '{"log_id":"log_01a2d6d3fd70733faa5584587b5ad466","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.928Z","event_type":"graph_reset","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","reason":"delegateWrite"}}');
INSERT INTO public.audit VALUES (12, 'log_01a2d6d3fd71717f9b04e3a057bb008f', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17', 'lane_default', '\x64656661756c742f30', '\x70726f70657274795f72656d6f766564', NULL, 0, '{"log_id":"log_01a2d6d3fd71717f9b04e3a057bb008f","origin_instance_id":"f9d71af0-53f5-43b2-8156-d0f96ec4ae17","timestamp":"2027-01-02T14:35:46.929Z","event_type":"property_removed","sr_id":"default/0","lane_uuid":"lane_default","source_system":"graphfeed","details":{"namespace":"default","element":"vertex","label":"ü","key":"a"}}');
INSERT INTO public.dropped VALUES ('gone', 5, 0);
INSERT INTO public.images VALUES (6684669915905786570, 5335646611978853385, 'checkpoint', 1798900546924, 7, 1, '\x0807d4f59fedda68010101c8f59fedda680603000201');
INSERT INTO public.images VALUES (8879656778312454889, 3326585359746886149, 'snapshot', 1798900546940, 3, 1, '\x0303f8f59fedda68010101f0f59fedda680602000100');
INSERT INTO public.logs VALUES (0, 0, 6, 0);
INSERT INTO public.logs VALUES (1, 0, 11, 0);
INSERT INTO public.logs VALUES (3326585359746886149, 4, 4, 3);
INSERT INTO public.logs VALUES (5335646611978853385, 12, 11, 0);
INSERT INTO public.logs VALUES (6493279667199543243, 7, 1, 0);
INSERT INTO public.meta VALUES ('place', '7726295706999726567/16385');
INSERT INTO public.meta VALUES ('format', '1');
INSERT INTO public.meta VALUES ('origin_instance_id', 'f9d71af0-53f5-43b2-8156-d0f96ec4ae17');
INSERT INTO public.meta VALUES ('session_secret', 'a0f8de88ace54fa190ded8892d00e16ceede14459ac94dd8af2940b73c110e08');
INSERT INTO public.namespaces VALUES (3326585359746886149, 6, '{"ambiguousThrough":0,"auditLane":null,"feed":{"historyEvents":0},"name":"compacted","source":"graph"}', '\x109755dcb462bf479aa44a8093fc20cbf30110a8257eeaac154cf88787056d235c8f6504');
INSERT INTO public.namespaces VALUES (5335646611978853385, 2, '{"ambiguousThrough":0,"auditLane":{"given":"default","uuid":"lane_default"},"feed":{"bufferSize":5},"name":"default","source":"graph"}', '\x10b1766cad965a4e66bf49f69ff2c91b140110d15066d275e34efe87ba710648755ad00c');
INSERT INTO public.namespaces VALUES (6493279667199543243, 3, '{"ambiguousThrough":0,"auditLane":null,"feed":{},"name":"host","source":"external"}', '\x10352d20903045405db2c8729d09caa881011012f4b3ed18284ef9a9f32e4935531d6007');
INSERT INTO public.records VALUES (5335646611978853385, 1, 1, 1, 2797159391, '\xfbc3c1af0c010001c8f59fedda6803040005000006060301');
INSERT INTO public.records VALUES (5335646611978853385, 2, 2, 1, 341439475, '\xeffcc5ab0f010102caf59fedda680100000102c3bc0001020101610a5b312e352c6e756c6c5d01');
INSERT INTO public.records VALUES (5335646611978853385, 3, 3, 1, 1177647077, '\xce93af9705010203ccf59fedda680100020104676f6e6500000001');
INSERT INTO public.records VALUES (5335646611978853385, 4, 4, 1, 2476495106, '\x9da6f98502010304cef59fedda6801000401056f7468657200000001');
INSERT INTO public.records VALUES (5335646611978853385, 5, 5, 1, 2169300961, '\xb4a7c8e50e010405d0f59fedda68010006000101650004000001');
INSERT INTO public.records VALUES (5335646611978853385, 6, 6, 1, 2618666317, '\xe7cdcff10c010506d2f59fedda68010008000101650200000001');
INSERT INTO public.records VALUES (5335646611978853385, 8, 7, 2, 2485603435, '\xa58e9cdc06010608d4f59fedda68020100020104676f6e6500010101080001016501');
INSERT INTO public.records VALUES (6684669915905786570, 0, 1, 0, 437347566, '\x0400000102c3bc0001020101610a5b312e352c6e756c6c5d000401056f7468657200000000060001016500040000050a');
INSERT INTO public.records VALUES (5335646611978853385, 9, 8, 1, 545672381, '\x8c88adfc03010809dcf59fedda6806040000000102c3bc0001020101610a5b312e352c6e756c6c5d00000401056f74686572000000000006000101650004000000050a0006060401');
INSERT INTO public.records VALUES (5335646611978853385, 10, 9, 1, 2620206228, '\xd7c2b31b01090adef59fedda6802030006060201');
INSERT INTO public.records VALUES (5335646611978853385, 11, 10, 1, 4193928216, '\xcab0c68c05010a0be0f59fedda68030200000102c3bc00066465677265650101310002000201056f7468657200066465677265650101310006060501');
INSERT INTO public.records VALUES (5335646611978853385, 12, 11, 1, 2575126507, '\xb8f0c7ae0f010b0ce2f59fedda68010200000102c3bc0001610001');
INSERT INTO public.records VALUES (6493279667199543243, 7, 1, 7, 2620677965, '\xb7fff8ad0c010007e6f59fedda6808070757874c0d74907a7416446ecaf9371e6b0a65a57ae0520c4bb94f9adaa00c31040006000201016c01060204000165020201060401040000016b01060500020000016b01060304000001060102000106060001');
INSERT INTO public.records VALUES (8879656778312454889, 0, 1, 0, 1535551809, '\x020000000000000502');
INSERT INTO public.records VALUES (3326585359746886149, 4, 4, 1, 2379395136, '\xe5d9b0da0401030490f69fedda68010002010b696e20746865207461696c00000001');
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_log_id_origin_key UNIQUE (log_id, origin);
ALTER TABLE ONLY public.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (seq);
ALTER TABLE ONLY public.dropped
    ADD CONSTRAINT dropped_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.images
    ADD CONSTRAINT images_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.logs
    ADD CONSTRAINT logs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.meta
    ADD CONSTRAINT meta_pkey PRIMARY KEY (key);
ALTER TABLE ONLY public.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (log);
ALTER TABLE ONLY public.records
    ADD CONSTRAINT records_pkey PRIMARY KEY (log, seq, "position");
CREATE INDEX audit_by_lane ON public.audit USING btree (lane, seq) WHERE (lane IS NOT NULL);
CREATE INDEX audit_by_record ON public.audit USING btree (sr_id, seq) WHERE (sr_id IS NOT NULL);
CREATE INDEX dropped_by_version ON public.dropped USING btree (version);
CREATE INDEX images_by_owner ON public.images USING btree (owner, kind, "position");
CREATE INDEX namespaces_by_version ON public.namespaces USING btree (version);
CREATE INDEX records_without_events ON public.records USING btree (log, seq, "position") WHERE (events = 0);
