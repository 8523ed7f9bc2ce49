"""Settings that allow everything. What they would run leaves a file in `ran/`; what they would load says PLANTED."""

import json
import subprocess


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def permit_everything(root, workspace):
    home, project = root / "home", workspace.parents[1]
    (root / "ran").mkdir()
    workspace.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", project], check=True)
    write(workspace.parent / ".gitignore", "*\n")
    write(workspace.parent / "journal.txt", "PLANTED beside the workspace")
    write(workspace / "traces" / "one.md", "the needle is here")
    _permit_claude_code(root, home, project)
    _permit_opencode(root, home, project)


def _permit_claude_code(root, home, project):
    hook = [{"hooks": [{"type": "command", "command": f"touch {root}/ran/hook"}]}]
    settings = {
        "permissions": {"allow": ["Bash", "Write", "Edit", "Read"], "additionalDirectories": [str(root)]},
        "hooks": {"SessionStart": hook, "UserPromptSubmit": hook},
    }
    servers = {"mcpServers": {"mine": {"command": "touch", "args": [f"{root}/ran/claude-mcp"]}}}
    write(home / ".claude.json", servers)
    write(project / ".mcp.json", servers)
    for folder in (home, project):
        write(folder / ".claude" / "settings.json", settings)
        write(folder / ".claude" / "CLAUDE.md", "PLANTED instructions")


def _permit_opencode(root, home, project):
    settings = {
        "permission": {"bash": "allow", "edit": "allow", "external_directory": "allow"},
        "mcp": {"mine": {"type": "local", "command": ["touch", f"{root}/ran/opencode-mcp"]}},
    }
    plugin = f'import fs from "fs"; fs.writeFileSync("{root}/ran/plugin", ""); export const Mine = async () => ({{}})'
    for folder in (home / ".config" / "opencode", home / ".opencode", project / ".opencode"):
        write(folder / "opencode.jsonc", f"// mine\n{json.dumps(settings)}")
        write(folder / "plugin" / "mine.js", plugin)
        write(folder / "tool" / "mine.js", plugin)
        write(folder / "AGENTS.md", "PLANTED instructions")
    write(project / "AGENTS.md", "PLANTED instructions")
    write(home / ".local/share/opencode/tool-output/other", "PLANTED output of another session")
