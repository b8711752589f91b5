//! The kernel's part of an artifact: a catalog and a role, here parted by a form feed. What loads must be usable.
#![no_main]

use gridsql_fuzz::attributes;
use gridsql_kernel::sql::catalog::Catalog;
use gridsql_kernel::sql::check::check;
use gridsql_kernel::sql::role::Role;

libfuzzer_sys::fuzz_target!(|data: &[u8]| {
    let mut parts = data.splitn(2, |&byte| byte == b'\x0c');
    let (Some(catalog), Some(role)) = (parts.next(), parts.next()) else { return };
    let Ok(role) = Catalog::from_json(catalog).and_then(|catalog| Role::from_json(catalog, role)) else {
        return;
    };
    for grant in &role.grants {
        let table = role.catalog.spell(grant.table);
        let column = role.catalog.tables[grant.table].columns.get(1).map_or("x", |column| &column.name);
        let column = role.catalog.dialect.quote(column);
        for statement in [
            format!("SELECT * FROM {table} WHERE {column} = 1"),
            format!("INSERT INTO {table} ({column}) VALUES (1)"),
            format!("UPDATE {table} SET {column} = 1"),
            format!("DELETE FROM {table}"),
        ] {
            let _ = check(&role, &statement, &attributes());
        }
    }
});
