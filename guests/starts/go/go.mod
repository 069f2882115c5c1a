module clamp

go 1.21
