import pytest

SOURCE = "- {source: s, file: in.csv, columns: {id: integer, name: string(9)}}\n"
TARGET = "- {target: t, file: out.csv}\n"
SHARED = """
functions:
  tidy:
    arguments: {text: string}
    expr: :UDF.shout(LTRIM(text))
  shout:
    arguments: {text: string}
    expr: UPPER(text) || '!'
  loop: {expr: ":UDF.loop()"}
reusable:
  - expression: labels
    ports: {a: "'a'", b: "'b'", c: "'c'"}
mapplets:
  split:
    parameters: {$$LIMIT: {type: integer, default: 1}}
    steps:
      - {input: rows, columns: {n: integer}}
      - {expression: twice, ports: {m: n * 2}}
      - {filter: low, condition: n <= $$LIMIT}
      - {output: small, columns: [m]}
      - {filter: high, from: twice, condition: n > $$LIMIT}
      - {output: large, columns: [m]}
  again:
    steps:
      - {input: rows, columns: {id: integer}}
      - {mapplet: inner, use: again}
      - {output: same, columns: [id]}
"""


@pytest.fixture
def project(scratch):
    scratch.write("in.csv", 'id,name\n1," a"\n2,b\n3,c\n')
    scratch.write("shared/parts.yaml", SHARED)
    return scratch


async def test_functions_of_a_shared_folder_call_their_neighbours(project):
    project.define(SOURCE + '- {expression: e, ports: {name: ":UDF.shared.tidy(name)"}}\n' + TARGET)
    await project.run()
    assert project.lines("out.csv")[1:] == ["1,A!", "2,B!", "3,C!"]


async def test_a_reusable_step_takes_the_mappings_keys_and_then_the_sessions(project):
    project.define(
        SOURCE + "- {expression: e, use: shared/labels, ports: {b: id, c: }}\n" + TARGET,
        session="overrides: {E: {ports: {a: name}}, t: {file: other.csv}}",
    )
    await project.run()
    assert project.lines("other.csv")[::2] == ["id,name,a,b", "2,b,b,2"]


async def test_a_mapplet_has_groups_parameters_and_overridable_steps(project):
    project.define(
        SOURCE
        + "- {mapplet: one, use: shared/split, inputs: {n: id}}\n"
        + "- {mapplet: two, use: shared/split, from: one.large, inputs: {n: m}}\n"
        + "- {target: t, from: two.large, file: out.csv, columns: [name, m]}\n",
        session="overrides: {two.twice: {ports: {m: n * 10}}}",
    )
    await project.run(parameters={"LIMIT": "2"})
    assert project.lines("out.csv") == ["name,m", "c,60"]


async def test_a_mapplets_input_reads_the_step_that_links_names(project):
    project.define(
        SOURCE
        + "- {filter: none, condition: FALSE}\n"
        + "- {mapplet: one, use: shared/split, links: {rows: {from: s, inputs: {n: id}}}}\n"
        + "- {target: t, from: one.large, file: out.csv, columns: [name, m]}\n"
    )
    await project.run()
    assert project.lines("out.csv") == ["name,m", "b,4", "c,6"]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        ('{expression: e, ports: {x: ":UDF.shared.loop()"}}', "calls itself"),
        ('{expression: e, ports: {x: ":UDF.shared.tidy()"}}', "takes (text)"),
        ("{mapplet: e, use: shared/split, links: {rows: {from: []}}}", "at least 1 item"),
        ("{expression: e, use: labels}", "did you mean 'shared/labels'"),
        ("{filter: e, use: shared/labels}", "begin this step with `expression:`"),
        ("{mapplet: e, use: shared/again}", "uses itself"),
        ("{input: e, columns: {id: integer}}", "belongs in a mapplet"),
    ],
)
def test_misuse_is_named(project, step, words):
    project.define(f"{SOURCE}- {step}\n{TARGET}")
    [problem] = project.problems()
    assert words in problem


async def test_load_order_lets_a_later_lookup_see_an_earlier_target(warehouse):
    await warehouse.sql("CREATE TABLE names (id INTEGER, name VARCHAR(9))")
    warehouse.write("in.csv", "id,name\n1,a\n")
    warehouse.define(
        "- {source: ids, file: in.csv, columns: {id: integer}}\n"
        "- {lookup: l, connection: dwh, table: names, match: {id: id}, returns: {name: string}}\n"
        + TARGET
        + SOURCE
        + "- {target: names, connection: dwh, table: names, columns: [id, name]}\n",
        mapping="load_order: [names, t]",
    )
    await warehouse.run()
    assert warehouse.lines("out.csv")[1:] == ["1,a"]


async def test_an_expression_parameter_is_compiled_and_built_in_variables_are_set(project):
    project.define(
        SOURCE
        + "- {filter: f, condition: $$KEEP AND SESSSTARTTIME >= WORKFLOWSTARTTIME}\n"
        + "- {expression: e, ports: {name: $PMFolderName || $PMWorkflowName || $PMSessionName}}\n"
        + TARGET,
        mapping="parameters: {$$KEEP: {fragment: expression}}",
    )
    await project.run(parameters={"KEEP": "id = 2 OR id = 9"})
    assert project.lines("out.csv")[1:] == ["2,fwm"]
