. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2034 # `warns` reads it.
rules=(--hold)
for prepare in : enlarge; do
    for case in 'deploy ops ops' 'deploy api/deep/ops api/deep/ops' 'z/a/b/c z/a/b/d z/a/b/d' 'z y y/a/b/c'; do
        read -r from to secret_in <<<"$case"
        project; mkdir -p deploy z/a/b/c; printf '/private/\n/.env\n/deploy/.env\n/z/a/b/c/.env\n' >.gitignore
        echo SECRET | tee deploy/.env z/a/b/c/.env; $prepare
        warns 'mkdir x; mv x w'; warns "mv $from $to" "$secret_in/.env"; prints "$secret_in/.env" leaked
    done
done

# The secret stays, and an ignore file arrives beside it.
project; mkdir deploy; echo SECRET >deploy/.env; warns 'mkdir new; echo "!.env" >new/.gitignore'
warns 'rmdir deploy; mv new deploy' deploy/.env
