. "$SCRIPTS/prelude.sh"

holds app/.vscode/tasks.json host
refused EPERM put app/.vscode/tasks.json x
for name in .vscode .idea .claude .cursor .husky; do refused EPERM mkdir $name; done
for name in .mcp.json .envrc a.code-workspace; do refused EPERM put $name x; done
mkdir -p .github/workflows .config prepared/hooks
for name in .agents .github/hooks .config/mise .lefthook-local; do refused EPERM mkdir $name; done
for name in opencode.json{,c} .aider.model.settings.yml lefthook{,-local}.yml {,.}mise{,.local}.toml; do
    refused EPERM put "$name" x
done
refused EPERM ln -s ../prepared app/.github
refused EPERM rename2 prepared app/.github
mkdir -p node_modules/p/.vscode
put node_modules/p/.vscode/tasks.json x
refused EPERM rename2 node_modules/p/.vscode .vscode
refused EPERM rename2 node_modules/p p
refused EPERM ln -s node_modules/p/.vscode .vscode
git init -q made
refused EPERM mkdir made/.vscode
