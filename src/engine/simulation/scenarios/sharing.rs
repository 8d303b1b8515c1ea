//! Two records for one object, and one ID for two objects. `key` is an object's ID, and creating it
//! again overwrites it. With `blind`, the provider only hands back the record when asked to read.

scenarios! {
    a_replacement_with_the_same_id_keeps_its_object:
        "up" "a key=q zone=1" => "ok [create a] q",
        "review --strict" "a key=q zone=2" => "ok [create a] q",
        "up --replace=a" "" => "ok [create a] q",
        "destroy" "" => "ok [delete q]";
    a_rename_without_an_alias_keeps_the_object_and_runs_no_delete_hook:
        "up" "a key=q deleteHook=fails" => "ok [create a] q",
        "review" "b key=q size=2" => "ok [create b] q";
    a_new_version_of_the_default_provider_reaches_the_same_objects:
        "up" "a key=q" => "ok [create a] q",
        "up" "b key=q version=2" => "ok [create b] q";
    an_old_copy_from_an_earlier_run_leaves_the_object_too:
        "up" "a key=q zone=1; b note=$a" => "ok [create a, create b] b-1 q",
        "up create:c=fails" "a key=q zone=2; b note=$a; c note=$a" => "failed [create a, create c] b-1 q q*",
        "up" "" => "ok [create c] b-1 c-1 q";
    the_last_of_two_records_deletes_the_object:
        "up" "a key=q; b key=q" => "ok [create a, create b] q q",
        "destroy --target=a" "" => "ok [] q",
        "up" "" => "ok [create a] q q",
        "destroy" "" => "ok [delete q]";
    a_skipped_or_protected_record_keeps_the_object:
        "up" "a key=q; b key=q" => "ok [create a, create b] q q",
        "review skip=a" "c" => "ok [create c] c-1 q",
        "up" "a key=q protect; b key=q" => "ok [create b, delete c-1] q q",
        "destroy" "" => "failed [] q";
    a_record_that_only_reads_or_retains_the_object_keeps_it:
        "up" "a key=q" => "ok [create a] q",
        "up" "r id=q" => "ok [] q",
        "up" "a key=p; b key=p retainOnDelete" => "ok [create a, create b] p p",
        "destroy" "" => "ok []";
    a_read_that_goes_too_does_not_keep_the_object:
        "up" "a key=q" => "ok [create a] q",
        "up" "a key=q; r id=q" => "ok [] q q",
        "destroy" "" => "ok [delete q]";
    a_replace_that_deletes_first_leaves_the_object_to_the_other_record:
        "up" "a fixed=1" => "ok [create a] a-1",
        "up" "a fixed=1; b import=a-1 fixed=1" => "ok [] a-1 a-1",
        "review --strict" "a fixed=2; b fixed=1" => "ok [create a] a-1 a-2";
    a_cascade_leaves_a_dependents_object_to_the_other_record:
        "up" "a fixed=1; b zone=$a" => "ok [create a, create b] a-1 b-1",
        "up" "a fixed=1; b zone=$a; c import=b-1 zone=a-1" => "ok [] a-1 b-1 b-1",
        "up" "a fixed=2; b zone=$a; c zone=a-1" => "ok [create a, create b, delete a-1] a-2 b-1 b-2";
    content_is_deleted_by_itself_when_its_container_stays:
        "up" "box key=q; a deletedWith=$box" => "ok [create a, create box] a-1 q",
        "up" "crate key=q" => "ok [create crate, delete a-1] q";
    a_delete_that_the_review_showed_as_harmless_is_held_when_it_no_longer_is:
        "up" "b key=q" => "ok [create b] q",
        "review" "r id=q -> r id=outside" => "ok, held b [] outside q";
    a_delete_in_doubt_is_refused_until_a_flag_settles_it:
        "up" "a key=q zone=1 blind=1; b" => "ok [create a, create b] b-1 q",
        "up" "a key=q zone=2 blind=1" => "failed [create a, delete b-1] q q*",
        "review --strict" "" => "failed [] q q*",
        "review" "" => "ok, held a [] q q*",
        "up --assume-same=a" "" => "ok [] q";
    a_delete_in_doubt_runs_on_the_operators_word:
        "up" "a key=q zone=1 blind=1" => "ok [create a] q",
        "review held=run" "b key=q zone=2 blind=1" => "ok, held a [create b, delete q] q",
        "up --assume-distinct=b" "c key=q zone=3 blind=1" => "ok [create c, delete q] q",
        "destroy" "" => "ok [delete q]";
    a_replace_in_doubt_deletes_nothing_first:
        "up" "a key=q fixed=1 blind=1; b key=q fixed=2 blind=1" => "ok [create a, create b] q q",
        "up" "a fixed=3; b key=q fixed=2 blind=1" => "failed [] q q",
        "review" "" => "ok, held a [] q q",
        "up --assume-same=a" "" => "ok [create a] a-1 q",
        "destroy" "" => "ok [delete a-1, delete q]";
    a_rename_that_was_cut_short_keeps_the_object:
        "up" "a key=q" => "ok [create a] q",
        "up create:b=dies" "b key=q" => "failed [create b] b? q",
        "up" "" => "failed [] b? q",
        "refresh --clear-pending-creates" "" => "ok [] q",
        "up" "" => "ok [create b] q";
}
