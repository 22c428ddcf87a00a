use sentinel_core::rules::Rules;

#[test]
fn the_manuals_policies_are_valid() {
    let blocks: Vec<_> =
        include_str!("../../../docs/sources.md").split("```yaml").skip(1).collect();
    assert!(!blocks.is_empty());
    for block in blocks {
        let rules: Rules = block.split_once("```").unwrap().0.parse().unwrap();
        assert!(rules.warnings().is_empty(), "{:?}", rules.warnings());
    }
}
