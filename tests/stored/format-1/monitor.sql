BEGIN TRANSACTION;
CREATE TABLE alerts (
    time REAL, kind TEXT, metric TEXT, message TEXT, request_id TEXT, held INT DEFAULT 0, sent INT DEFAULT 0);
INSERT INTO "alerts" VALUES(1.79891343805583953856e+09,'low_score','numeric_accuracy','numeric_accuracy is 0.00, under 0.65, for request r-1. Question: How much is lunch? | Answer: £9 | 0 of 1 numbers are in the contexts; not 9','r-1',0,1);
CREATE TABLE counts (time REAL, name TEXT, amount NUMERIC, PRIMARY KEY (time, name));
INSERT INTO "counts" VALUES(1798912800.0,'observed',2);
INSERT INTO "counts" VALUES(1798912800.0,'sampled',2);
INSERT INTO "counts" VALUES(1798912800.0,'judged',2);
CREATE TABLE promotions (key TEXT, time REAL, destination TEXT);
CREATE TABLE records (
    key TEXT PRIMARY KEY, request_id TEXT, time REAL, sampled INT, latency REAL, status TEXT DEFAULT 'waiting',
    leased_until REAL DEFAULT 0, trace_id TEXT, question TEXT, answer TEXT, passages TEXT);
INSERT INTO "records" VALUES('58696c3c0270c4aafd3e4a6306b9b769','r-1',1.79891343803782486916e+09,1,0.0,'judged',0.0,NULL,'How much is lunch?','£9','[["Lunch is £4.", "", null]]');
INSERT INTO "records" VALUES('e38ab4f9845320a3e15de27f89fca9e4','r-2',1.79891343803784084327e+09,1,0.0,'judged',0.0,NULL,'Leave?','20 days','[["Leave is 20 days.", "", null]]');
CREATE TABLE scores (
    key TEXT, time REAL, sampled INT, metric TEXT, judge TEXT, value REAL, failed INT, low INT,
    reason TEXT, claims TEXT, PRIMARY KEY (key, metric));
INSERT INTO "scores" VALUES('58696c3c0270c4aafd3e4a6306b9b769',1.79891343803782486916e+09,1,'numeric_accuracy',NULL,0.0,0,1,'0 of 1 numbers are in the contexts; not 9','[["9", false, "not in the contexts"]]');
INSERT INTO "scores" VALUES('58696c3c0270c4aafd3e4a6306b9b769',1.79891343803782486916e+09,1,'answered',NULL,1.0,0,0,'','[]');
INSERT INTO "scores" VALUES('e38ab4f9845320a3e15de27f89fca9e4',1.79891343803784084327e+09,1,'numeric_accuracy',NULL,1.0,0,0,'1 of 1 numbers are in the contexts','[["20", true, "in the contexts"]]');
INSERT INTO "scores" VALUES('e38ab4f9845320a3e15de27f89fca9e4',1.79891343803784084327e+09,1,'answered',NULL,1.0,0,0,'','[]');
CREATE TABLE signals (key TEXT, time REAL, name TEXT, comment TEXT, traced INT DEFAULT 0, PRIMARY KEY (key, name));
CREATE TABLE state (name TEXT PRIMARY KEY, value TEXT);
INSERT INTO "state" VALUES('watch','{"judges":{"numeric_accuracy":null,"answered":null},"alerting":["numeric_accuracy"],"threshold":0.65}');
INSERT INTO "state" VALUES('fc4d53f3ebafc87c469e338b527cdf47','{"given":null,"usual":{"count":2,"total":1.0,"squares":1.0},"suspect":{"count":0,"total":0.0,"squares":0.0},"winnings":1.0,"proven":0.0}');
INSERT INTO "state" VALUES('0a139343e085436572e84e20b6584779','{"given":null,"usual":{"count":2,"total":2.0,"squares":2.0},"suspect":{"count":0,"total":0.0,"squares":0.0},"winnings":1.0,"proven":0.0}');
CREATE INDEX records_by_time ON records (time);
CREATE INDEX records_by_status ON records (status, trace_id, time);
CREATE INDEX scores_by_time ON scores (metric, time);
CREATE INDEX signals_by_time ON signals (time);
CREATE VIEW complaints AS SELECT key, time FROM signals WHERE name != 'thumbs_up';
COMMIT;
PRAGMA user_version=1;
