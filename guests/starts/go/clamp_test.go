package clamp

import "testing"

func TestAValueInRangeIsKept(t *testing.T) {
	if got := Clamp(5, 0, 10); got != 5 {
		t.Errorf("got %d, want 5", got)
	}
}

func TestAHighValueIsLimited(t *testing.T) {
	if got := Clamp(11, 0, 10); got != 10 {
		t.Errorf("got %d, want 10", got)
	}
}
