package labels

import "testing"

func TestNilDefaultsAreEmpty(t *testing.T) {
	if got := Merge(nil, map[string]string{"a": "1"}); got["a"] != "1" {
		t.Errorf("got %v", got)
	}
}

func TestOneJobDoesNotAffectTheNext(t *testing.T) {
	defaults := map[string]string{"tier": "free"}
	Merge(defaults, map[string]string{"tier": "paid"})
	if got := Merge(defaults, nil); got["tier"] != "free" {
		t.Errorf("got %v", got)
	}
}

func TestOwnLabelsWin(t *testing.T) {
	got := Merge(map[string]string{"a": "1", "b": "1"}, map[string]string{"b": "2"})
	if got["a"] != "1" || got["b"] != "2" {
		t.Errorf("got %v", got)
	}
}
