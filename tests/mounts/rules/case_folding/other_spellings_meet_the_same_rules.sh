. "$SCRIPTS/prelude.sh"

for path in .ENV .Env vault/f VAULT/F CAFÉ; do refused ENOENT cat $path; done
prints makefile ls
holds MAKEFILE '#'
for path in makefile MAKEFILE .GIT/HOOKS/pre-commit .git/CONFIG .git/CommonDir head; do
    refused EPERM put $path x
done
refused EPERM mkdir .VSCode
mkdir -p prepared/Hooks empty
refused EACCES put empty/.ENV x
put prepared/Hooks/pre-commit x
refused EPERM rename2 prepared empty/.Git
put new '[core] editor = x'
refused EPERM rename2 new .git/Config
