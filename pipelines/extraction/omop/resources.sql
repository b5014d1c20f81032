-- The staged tables as FHIR resources. Each view gives a person and a resource.

-- Merging into an empty object leaves out the keys whose value is null.
CREATE MACRO resource(fields) AS json_merge_patch('{}', to_json(fields));
CREATE MACRO coded(code) AS {coding: [{code: code}]};
CREATE MACRO concept_of(codings, words) AS {coding: coalesce(codings, [])::JSON[], text: words};

-- A row that was not mapped keeps the source's own words, so that the reader may doubt it.
CREATE MACRO entries(name) AS TABLE
SELECT e.*, coalesce(s.role, o.role) AS role, concept_of(
    list_concat(s.codings, CASE WHEN e.source IS DISTINCT FROM e.concept THEN o.codings END),
    CASE WHEN s.id IS NULL AND o.id IS NULL THEN e.text END) AS code
FROM query_table(name) e LEFT JOIN term s ON s.id = e.concept LEFT JOIN term o ON o.id = e.source;

CREATE VIEW patients AS SELECT person, resource({
    resourceType: 'Patient', id: person::TEXT,
    gender: CASE sex WHEN 8507 THEN 'male' WHEN 8532 THEN 'female' END,
    birthDate: printf('%04d', y) || CASE WHEN m > 0
        THEN printf('-%02d', m) || CASE WHEN d > 0 THEN printf('-%02d', d) ELSE '' END ELSE '' END,
    deceasedBoolean: CASE WHEN is_dead AND died IS NULL THEN true END, deceasedDateTime: died,
    extension: CASE WHEN category IS NOT NULL THEN [{
        url: 'http://hl7.org/fhir/us/core/StructureDefinition/us-core-race',
        extension: [{url: 'ombCategory', valueCoding: {code: category}}]}] END})
FROM (SELECT *, CASE WHEN race IN (8516, 38003598, 38003599) THEN '2054-5'
    WHEN race = 8527 THEN '2106-3' WHEN race = 8515 THEN '2028-9'
    WHEN race = 8657 THEN '1002-5' WHEN race = 8557 THEN '2076-8' END AS category FROM person)
LEFT JOIN (SELECT person, true AS is_dead, min(day) AS died FROM death GROUP BY 1) USING (person);

CREATE VIEW periods AS
SELECT person, resource({resourceType: 'Span', start: day, "end": until}) FROM observation_period;

CREATE VIEW causes AS SELECT person, resource({resourceType: 'CauseOfDeath', code: code})
FROM entries('death') WHERE len(code.coding) > 0 OR code.text IS NOT NULL;

CREATE VIEW results AS
SELECT e.*, a.codings AS answers, a.name AS answer_name, coalesce(u.code, unit_text) AS unit_name,
    coalesce(concept IN (FROM asked) OR source IN (FROM asked), false) AS is_asked,
    CASE WHEN moment::DATE = day AND moment <> day THEN strftime(moment, '%Y-%m-%dT%H:%M:%SZ')
        ELSE day::TEXT END AS taken
FROM (SELECT *, true AS is_measured FROM entries('measurement')
    UNION ALL BY NAME SELECT *, false AS is_measured FROM entries('observation')) e
LEFT JOIN term a ON a.id = e.answer
LEFT JOIN (FROM concept WHERE vocabulary = 'UCUM') u ON u.id = e.unit;

CREATE VIEW observations AS SELECT person, resource({
    resourceType: 'Observation', status: 'final', code: code, effectiveDateTime: taken,
    valueQuantity: CASE WHEN isfinite(number) THEN {value: number, code: unit_name,
        comparator: CASE operator WHEN 4171756 THEN '<' WHEN 4171754 THEN '<=' WHEN 4172704 THEN '>'
            WHEN 4171755 THEN '>=' ELSE nullif(regexp_extract(said, '^[<>]=?'), '') END} END,
    valueCodeableConcept: CASE WHEN number IS NULL AND answers IS NOT NULL
        THEN concept_of(answers, NULL::TEXT) END,
    valueString: CASE WHEN number IS NULL AND answers IS NULL THEN coalesce(string, said) END})
FROM results WHERE is_asked;

CREATE VIEW unread AS SELECT person, resource({resourceType: 'UnreadObservation',
    code: {coding: [{system: 'unmapped', code: code.text}]}})
FROM results WHERE len(code.coding) = 0 AND code.text IS NOT NULL GROUP BY person, code.text;

-- A finding holds unless it has a value, other than Yes, that may deny it.
CREATE VIEW findings AS SELECT *, coalesce(answer IN (4188539, 45877994), false)
    OR (coalesce(answer, 0) = 0 AND number IS NULL AND string IS NULL) AS is_affirmed,
    coalesce(concept IN (1340204, 4214956), false) AS is_history,
    coalesce(concept IN (4167217, 4210989), false) AS is_familys
FROM results WHERE NOT is_asked AND NOT is_measured;

CREATE VIEW smoking AS SELECT person, resource({
    resourceType: 'Observation', status: 'final', effectiveDateTime: taken,
    code: {coding: [{system: 'http://loinc.org', code: '72166-2'}]},
    valueCodeableConcept: CASE WHEN is_affirmed THEN code END,
    valueString: CASE WHEN NOT is_affirmed THEN 'unclear' END})
FROM findings WHERE role = 'smoking';

-- The day of a history is when it was told, and so is no onset.
CREATE VIEW histories AS SELECT person, resource({
    resourceType: 'Condition', recordedDate: day,
    code: CASE WHEN is_history AND answers IS NOT NULL
        THEN concept_of(answers, 'History of ' || answer_name) ELSE code END,
    verificationStatus: CASE WHEN NOT (is_history OR is_affirmed) THEN coded('unconfirmed') END})
FROM findings WHERE is_history OR (role = 'finding' AND NOT is_familys);

CREATE VIEW relatives AS SELECT person, resource({
    resourceType: 'FamilyMemberHistory', status: 'partial', date: day,
    condition: [{code: concept_of(answers, string)}]})
FROM findings WHERE is_familys;

-- An end date is often that of the visit, so it ends only a condition that is marked as resolved.
CREATE VIEW conditions AS SELECT person, resource({
    resourceType: 'Condition', code: code, onsetDateTime: day,
    abatementDateTime: CASE WHEN status = 32906 THEN coalesce(until, day) END,
    verificationStatus: CASE WHEN status IN (32892, 32899) OR regexp_matches(status_text,
        'rule.?.?out|r/o|suspect|provisional|prelim|differential|possible|probable|unconfirmed|refuted',
        'i') THEN coded('provisional') END})
FROM entries('condition_occurrence');

CREATE VIEW procedures AS SELECT person, resource({
    resourceType: 'Procedure', status: 'completed', code: code, performedDateTime: day})
FROM entries('procedure_occurrence');

-- A supply is taken while it lasts. For a time after that the medicine is in doubt, which the
-- reader knows by a modifier: the next supply may be late, and a one-day record has no known end.
CREATE VIEW medicines AS SELECT person, resource({
    resourceType: 'MedicationStatement', status: 'active', medicationCodeableConcept: code,
    effectivePeriod: {start: day, "end": CASE WHEN is_sure THEN last_day
        ELSE least(last_day, DATE '9000-01-01') + CASE WHEN lasts THEN 90 ELSE 365 END END},
    modifierExtension: CASE WHEN NOT is_sure THEN [{url: 'urn:omop:lapsed'}] END})
FROM (SELECT *, greatest(day, until, day + try_cast(least(coalesce(supply, 0), 36525) AS INT) - 1)
        AS last_day, last_day > day + 1 AS lasts FROM entries('drug_exposure')),
    (VALUES (true), (false)) AS certainty(is_sure)
WHERE lasts OR NOT is_sure;
