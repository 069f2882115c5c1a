SIGNATURE = "Elm Street Clinic"
