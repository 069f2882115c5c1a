package labels

// Merge returns the defaults, with the job's own labels over them.
func Merge(defaults, own map[string]string) map[string]string {
	merged := make(map[string]string, len(defaults)+len(own))
	for key, value := range defaults {
		merged[key] = value
	}
	for key, value := range own {
		merged[key] = value
	}
	return merged
}
