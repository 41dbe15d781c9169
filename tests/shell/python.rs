use super::Shell;
use crate::support::Workspace;

#[test]
fn the_interpreter_takes_its_usual_options() {
    let workspace = Workspace::new();
    workspace.write("tools/a.py", "import sys; print(sys.argv, __name__)");
    Shell::open(&workspace)
        .prints("python3 --version; python -V", "Python 3.14.0\nPython 3.14.0")
        .prints("python3 -uc 'import sys; print(sys.argv)' -x y", "['-c', '-x', 'y']")
        .prints("echo 'import sys; print(sys.argv)' | python3 - a", "['-', 'a']")
        .prints("python3 <<< 'print(1)'", "1")
        .prints("python3 -B -W ignore tools/a.py -c", "['tools/a.py', '-c'] __main__")
        .prints("cd tools; python3 -m a | tail -c 9", "__main__")
        .prints("echo '{\"a\":1}' | python3 -m json.tool --compact", "{\"a\":1}")
        .prints("echo aGk= | python3 -m base64 -d; python3 -m py_compile tools/a.py", "hi")
        .prints("PYTHONPATH=tools python3 -c 'import a'", "['-c'] a")
        .prints("python3 -c 'import os, sys; print(1, file=open(os.devnull, \"w\")); print(open(sys.argv[1]).read())' <(echo a)", "a")
        .prints("echo b | python3 -c 'print(open(\"/dev/stdin\").read())'", "b")
        .fails("python3 -c 'open(\"none\")'", "last):\n  File \"<string>\", line 1, in <module>\nFileNotFoundError")
        .fails("python3 -c 'import numpy'", "python add")
        .fails("python3 -Z", "Unknown option")
        .fails("python3 -m nothing", "No module named nothing")
        .fails("python3 nothing.py", "there is no script nothing.py");
}

#[test]
fn the_whole_library_works_without_a_look_at_the_workspace() {
    let workspace = Workspace::new();
    let script = r#"
import asyncio, codecs, datetime, encodings.aliases, importlib, mimetypes, sys, tempfile, unittest, warnings, zoneinfo
import yaml

warnings.simplefilter("ignore")
NATIVE = "bz2 ctypes curses lzma pty ssl tty".split()
LEFT_OUT = "antigravity ensurepip idlelib this tkinter turtle turtledemo venv".split()
NOT_PYTHON = "fcntl grp mmap msvcrt nt pwd readline resource syslog termios winreg winsound".split()

class Library(unittest.TestCase):
    def test_modules(self):
        for name in sorted(sys.stdlib_module_names - {*NATIVE, *LEFT_OUT, *NOT_PYTHON}):
            with self.subTest(name):
                name.startswith("_") or importlib.import_module(name)

    def test_codecs(self):
        for name in set(encodings.aliases.aliases.values()) - {"mbcs", "bz2_codec"}:
            codecs.lookup(name)
        self.assertEqual("語".encode("shift_jis").decode("cp932"), "語")

    def test_the_rest(self):
        moment = datetime.datetime.strptime("1 July 2026", "%d %B %Y")
        self.assertEqual(moment.replace(tzinfo=zoneinfo.ZoneInfo("Asia/Kolkata")).strftime("%z"), "+0530")
        self.assertIn("Europe/Oslo", zoneinfo.available_timezones())
        self.assertEqual(yaml.safe_load(yaml.safe_dump({"a": [1]})), {"a": [1]})
        self.assertEqual(mimetypes.guess_type("a.pdf")[0], "application/pdf")
        self.assertEqual(asyncio.run(asyncio.sleep(0.001, "woke")), "woke")
        with tempfile.TemporaryDirectory() as folder, tempfile.NamedTemporaryFile(dir=folder) as file:
            self.assertTrue(file.name.startswith("/tmp/"))

if sys.argv[1:] == ["fail"]:
    yaml.safe_load("[")
unittest.main()
"#;
    workspace.write("tools/t.py", script).gate(&["Bash(python3 tools/t.py *)"], &[]);
    workspace.bash("python3 tools/t.py").succeeds().prints("Ran 3 tests");
    workspace.bash("python3 tools/t.py fail").fails("yaml.parser.ParserError").says("yaml.safe_load(\"[\")");
    assert_eq!(workspace.events("refusal"), [(); 0].map(|()| serde_json::Value::Null));
}

#[test]
fn a_scripts_own_module_comes_before_one_from_the_library() {
    let workspace = Workspace::new();
    workspace.write("tools/yaml.py", "OWN = 1").write("tools/library.py", "OWN = 2");
    workspace.python("import yaml, library; print(yaml.OWN + library.OWN)").succeeds().prints("3");
}

#[test]
fn a_lock_is_checked_before_any_of_it_reaches_an_installer() {
    let mut workspace = Workspace::new();
    workspace.set_env("PATH", "/nowhere").sh("python add tabulate").fails("uv or pip");
    workspace.sh("python add ./folder").exits(2).says("isn't a package's name");
    workspace.sh("python remove tabulate").exits(2).says("has no package tabulate");
    assert!(!workspace.has(".openstation/python.lock"));

    let lock = |version: &str| {
        let pin = serde_json::json!({"requested": "a", "version": version, "sha256": ["0".repeat(64)]});
        workspace.write(".openstation/python.lock", serde_json::json!({"packages": {"a": pin}}).to_string())
    };
    lock("1\n--index-url x").sh("python install").exits(2).says("packages.a.version");
    lock("1").sh("doctor").prints("run `python install`");
}
