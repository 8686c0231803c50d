. "$SCRIPTS/prelude.sh"

# In a sparse checkout, git clears the bit of a file that is there.
project
plain 'fails git config core.sparseCheckout true; fails git sparse-checkout set .husky
    git update-ref HEAD "$(commit_of .husky/pre-commit)"'
everyday

project; git config --unset core.hooksPath
plain 'git init -q --template= new; git -C new sparse-checkout set .husky; mv .git old.git; fails rename2 new/.git .git'

# For a file in the way, git add -A drops the entry.
project
plain 'touch .config; fails git update-ref HEAD "$(commit_of .config/mise.toml)"; rm .config
    git update-ref HEAD "$(commit_of .config/mise.toml)"; fails touch .config
    git update-ref HEAD "$(commit_of a/b/.envrc)"'
plain 'mkdir c; touch c/b; fails mv c a; fails mv c/b .config; fails ln -s c a; rm -r c; mkdir -p a/b .config'
git add -A; git reset -q --hard; absent .config/mise.toml; absent a/b/.envrc
rootbound held diff --in-git; rootbound held accept --in-git
plain 'rm -rf a; touch a'
