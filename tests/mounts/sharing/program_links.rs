//! A link to one of the user's programs, through which the user would overwrite it.

use super::as_user;
use crate::support::have;

/// A tool and a Python of the user's own.
const PROGRAMS: &str = r#"
    mkdir -p ~/.local/bin; PATH=~/.local/bin:$PATH
    cp /bin/true ~/.local/bin/tool; cp "$(realpath /usr/bin/python3)" ~/.local/bin/python3
    bin=$(realpath ~/.local/bin)
"#;

#[test]
fn no_way_leads_from_an_ordinary_name_to_the_users_program() {
    as_user(
        |_| {},
        &[
            PROGRAMS,
            include_str!("program_links/no_way_leads_from_an_ordinary_name_to_the_users_program.sh"),
        ]
        .concat(),
    );
}

#[test]
fn a_link_of_the_users_that_leads_out_keeps_its_name() {
    as_user(
        |_| {},
        r#"
        ln -s "$OUT/canary" settings; mkdir deep
        inside 'refused EPERM mv settings build.log; mv settings deep/settings.old'
        "#,
    );
}

#[test]
fn a_venv_of_the_users_own_python_works_on_both_sides() {
    if !have("uv") {
        return;
    }
    as_user(
        |scratch| scratch.lend_tools("uv/bin", "uv"),
        &format!(
            r#"{PROGRAMS}
            cp ~/uv/uv ~/.local/bin
            agent "ln -s .venv/bin/python py; python3 -m venv --without-pip plain; ln -sf $bin/python3 plain/bin/python3
                for time in 1 2; do uv venv -q --offline --allow-existing --python $bin/python3 .venv; done
                plain/bin/python -c pass; .venv/bin/python3 -c pass"
            for venv in plain .venv; do
                prints "$bin/python3" realpath $venv/bin/python
                prints "$SRC/$venv" $venv/bin/python -c 'import sys; print(sys.prefix)'
            done"#
        ),
    );
}
